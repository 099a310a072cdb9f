#include "expr/tokens.hpp"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <cstdlib>

#include "base/strings.hpp"

namespace precast::expr {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

size_t number_length(std::string_view rest) {
  const bool is_hexadecimal = to_lower(rest.substr(0, 2)) == "0x";
  size_t length = 1;
  while (length < rest.size()) {
    const char c = rest[length];
    const bool is_exponent_sign =
        !is_hexadecimal && (c == '+' || c == '-') && std::tolower(rest[length - 1]) == 'e';
    if (!is_identifier_character(c) && c != '.' && !is_exponent_sign) break;
    ++length;
  }
  return length;
}

int take_base(std::string& digits, Dialect dialect) {
  for (const auto& [prefix, base] : {std::pair{"0x", 16}, {"0b", 2}, {"0o", 8}}) {
    if (digits.starts_with(prefix)) {
      digits.erase(0, 2);
      return base;
    }
  }
  return dialect == Dialect::c && digits.starts_with('0') ? 8 : 10;
}

Value number_value(const Text& number, Dialect dialect) {
  std::string digits = replace_all(to_lower(number.value), "_", "");
  const bool is_float =
      !digits.starts_with("0x") && digits.find_first_of(".e") != std::string::npos;
  if (is_float) {
    char* end = nullptr;
    const double value = std::strtod(digits.c_str(), &end);
    if (*end == '\0') return value;
  } else {
    if (dialect == Dialect::c) digits.erase(digits.find_last_not_of("ul") + 1);
    const int base = take_base(digits, dialect);
    int64_t value = 0;
    const char* last = digits.data() + digits.size();
    const auto [end, error] = std::from_chars(digits.data(), last, value, base);
    if (error == std::errc::result_out_of_range) {
      throw wrong_input(number.location, "this integer does not fit in 64 bits");
    }
    if (error == std::errc() && end == last) return value;
  }
  throw wrong_input(number.location, fmt::format("`{}` is not a number", number.value));
}

Token next_token(const Text& text, size_t offset, Dialect dialect) {
  const std::string_view rest = std::string_view(text.value).substr(offset);
  const auto token = [&](Token::Kind kind, size_t length, Value value = {}) {
    return Token{kind, std::string(rest.substr(0, length)), offset, std::move(value)};
  };
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    const size_t length = number_length(rest);
    return token(Token::Kind::literal, length, number_value(text.slice(offset, length), dialect));
  }
  if (is_identifier_character(rest[0])) {
    const auto* end = std::find_if_not(rest.begin(), rest.end(), [](char c) {
      return is_identifier_character(c) || c == '.';  // as in `triton.cdiv`
    });
    return token(Token::Kind::word, static_cast<size_t>(end - rest.begin()));
  }
  if (rest[0] == '\'' || rest[0] == '"') {
    const size_t end = rest.find(rest[0], 1);
    if (end == std::string_view::npos) {
      throw wrong_input(text.locate(offset, 1), "this string does not end");
    }
    return token(Token::Kind::literal, end + 1, std::string(rest.substr(1, end - 1)));
  }
  for (const std::string_view pair : {"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}) {
    if (rest.starts_with(pair)) return token(Token::Kind::symbol, 2);
  }
  if (std::ispunct(static_cast<unsigned char>(rest[0])) == 0) {
    throw wrong_input(text.locate(offset, 1), "this character is not allowed in an expression");
  }
  return token(Token::Kind::symbol, 1);
}

}  // namespace

std::vector<Token> tokenize(const Text& text, Dialect dialect, size_t most_tokens) {
  std::vector<Token> tokens;
  size_t offset = 0;
  while ((offset = text.value.find_first_not_of(" \t\r\n", offset)) != std::string::npos) {
    if (tokens.size() == most_tokens) {
      throw wrong_input(
          text.locate(offset, 1),
          fmt::format("this expression is too long: the limit is {} tokens", most_tokens),
          "compute a part of it in the caller, and pass that in `host`");
    }
    tokens.push_back(next_token(text, offset, dialect));
    offset += tokens.back().spelling.size();
  }
  tokens.push_back({Token::Kind::end, "", text.value.size()});
  return tokens;
}

}  // namespace precast::expr
