#include "languages/cuda/declaration.hpp"

#include <array>
#include <span>

namespace precast::languages::cuda {
namespace {

using Words = std::span<const std::string_view>;

size_t end_of_word(std::string_view text, size_t start) {
  const char first = text[start];
  size_t end = start + 1;
  if (first == '#') return std::min(text.find('\n', start), text.size());
  if (first == '"' || first == '\'') {
    while (end < text.size() && text[end] != first && text[end] != '\n')
      end += text[end] == '\\' ? 2U : 1U;
    return std::min(end + 1, text.size());
  }
  if (is_identifier_character(first)) {
    const bool is_number = first >= '0' && first <= '9';
    while (end < text.size() &&
           (is_identifier_character(text[end]) || (is_number && text[end] == '\'')))
      ++end;
    return end;
  }
  constexpr std::array<std::string_view, 7> pairs{"::", "<<", "<=", ">=", "==", "!=", "->"};
  return contains(pairs, text.substr(start, 2)) ? end + 1 : end;
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t at = text.find_first_not_of(" \t\r\n"); at != std::string_view::npos;) {
    const size_t end = end_of_word(text, at);
    if (text[at] != '#') words.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(" \t\r\n", end);
  }
  return words;
}

// Returns the index after the word at `start`. If that word opens a bracket, returns the index
// after the closing bracket.
size_t skip(Words words, size_t start) {
  std::string closers;
  size_t at = start;
  do {
    const std::string_view word = words[at++];
    const size_t kind =
        word.size() == 1 ? std::string_view("([{<").find(word) : std::string_view::npos;
    // Inside other brackets, `<` and `>` may be comparisons.
    if (kind < 3 || (kind == 3 && (closers.empty() || closers.back() == '>')))
      closers += ")]}>"[kind];
    if (!closers.empty() && word.size() == 1 && word[0] == closers.back()) closers.pop_back();
  } while (!closers.empty() && at < words.size());
  return at;
}

// Returns the parameters in the list that opens at `start`.
std::vector<DeclaredParameter> parameters_at(Words words, size_t start) {
  const size_t end = skip(words, start) - 1;
  std::vector<DeclaredParameter> parameters(1);
  bool is_in_default = false;
  for (size_t at = start + 1; at < end;) {
    const size_t next = std::min(skip(words, at), end);
    const std::string_view word = words[at];
    if (word == ",") {
      parameters.emplace_back();
      is_in_default = false;
    } else if (is_in_default) {
      for (size_t i = at; i < next; ++i)
        parameters.back().default_value += std::string(words[i]) + " ";
    } else if (word == "=") {
      is_in_default = true;
    } else if (is_identifier(word) && word != "__attribute__" && word != "void") {
      parameters.back().name = word;
    }
    at = next;
  }
  if (parameters.size() == 1 && parameters[0].name.empty()) parameters.clear();
  return parameters;
}

}  // namespace

std::vector<Declaration> find_kernels(std::string_view preprocessed) {
  const std::vector<std::string_view> words = words_of(preprocessed);
  std::vector<Declaration> kernels;
  Declaration current;
  bool is_kernel = false;
  bool is_instance = false;
  for (size_t at = 0; at + 4 < words.size();) {
    const std::string_view word = words[at];
    if (word == ";" || word == "{" || word == "}") {
      current = {};
      is_kernel = is_instance = false;
    } else if (word == "template") {
      is_instance = words[at + 1] != "<" || words[at + 2] == ">";
      if (!is_instance) current.template_parameters = parameters_at(words, at + 1);
    } else if (word == "__attribute__") {
      is_kernel |= words[at + 3] == "global";
      at = skip(words, at + 1);
      continue;
    } else if (is_kernel && !is_instance && is_identifier(word) && words[at + 1] == "(") {
      current.name = word;
      current.parameters = parameters_at(words, at + 1);
      size_t after = skip(words, at + 1);
      while (after < words.size() && words[after] != ";" && words[after] != "{") ++after;
      current.has_body = after < words.size() && words[after] == "{";
      kernels.push_back(current);
      is_kernel = false;
    } else if (is_kernel && word == "<") {
      is_instance = true;
    }
    ++at;
  }
  return kernels;
}

}  // namespace precast::languages::cuda
