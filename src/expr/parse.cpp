#include <fmt/format.h>

#include <optional>

#include "expr/print.hpp"
#include "expr/syntax.hpp"

namespace precast::expr {
namespace {

constexpr int deepest_nesting = 200;

struct Limits {
  size_t tokens;
  size_t nodes;
};
constexpr Limits for_written{4096, 2000};
// The longest expression that the tool prints tests for a set in `dims`, with four nodes per value.
constexpr Limits for_printed{24000, 24000};
// Limits the height of a tree, and so the recursion of all code that walks one. A chain such as
// `a + b + c` adds height too, although it has no brackets.
constexpr size_t longest_chain = 4096;

struct Infix {
  Op op;
  int level;
};

// C differs from Python in two ways: its division truncates, and its comparisons bind more tightly
// than its bitwise operators.
std::optional<Infix> c_infix(std::string_view spelling) {
  static const std::map<std::string_view, Infix> table{
      {"||", {Op::logical_or, 1}},
      {"&&", {Op::logical_and, 2}},
      {"|", {Op::bit_or, 3}},
      {"^", {Op::bit_xor, 4}},
      {"&", {Op::bit_and, 5}},
      {"==", {Op::equal, 6}},
      {"!=", {Op::not_equal, 6}},
      {"<", {Op::less, 7}},
      {"<=", {Op::less_equal, 7}},
      {">", {Op::greater, 7}},
      {">=", {Op::greater_equal, 7}},
      {"<<", {Op::shift_left, 8}},
      {">>", {Op::shift_right, 8}},
      {"+", {Op::add, 9}},
      {"-", {Op::subtract, 9}},
      {"*", {Op::multiply, 10}},
      {"/", {Op::truncating_divide, 10}},
      {"%", {Op::truncating_modulo, 10}},
  };
  const auto found = table.find(spelling);
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

constexpr int level_of(Precedence precedence) { return static_cast<int>(precedence); }

std::optional<Infix> python_infix(std::string_view spelling) {
  for (const Operator& entry : operators()) {
    if (entry.arity == 2 && entry.precedence != Precedence::call && entry.spelling == spelling) {
      return Infix{entry.op, level_of(entry.precedence)};
    }
  }
  return std::nullopt;
}

std::string hint_for_symbol(const std::string& symbol) {
  static const std::map<std::string, std::string> python_spellings{
      {"&&", "and"}, {"||", "or"}, {"!", "not"}, {"?", "a if condition else b"}, {"=", "=="}};
  const auto found = python_spellings.find(symbol);
  return found != python_spellings.end() ? fmt::format("write `{}`", found->second) : "";
}

// Moves both operands into a vector. A braced list would copy them, and so the whole chain that has
// been parsed so far.
std::vector<Syntax> operand_pair(Syntax left, Syntax right) {
  std::vector<Syntax> operands;
  operands.push_back(std::move(left));
  operands.push_back(std::move(right));
  return operands;
}

class Parser {
 public:
  Parser(const Text& text, Dialect dialect, Limits limits = for_written)
      : text_(text),
        is_c_(dialect == Dialect::c),
        most_nodes_(limits.nodes),
        tokens_(tokenize(text, dialect, limits.tokens)) {}

  Syntax whole() {
    Syntax syntax = expression();
    expect("");
    return syntax;
  }

  std::vector<Syntax> whole_list() {
    const std::string closer = encloses_everything() ? closer_of(take().spelling) : "";
    return list(closer);
  }

 private:
  static std::string closer_of(const std::string& opener) { return opener == "(" ? ")" : "]"; }

  [[nodiscard]] bool encloses_everything() const {
    int depth = 0;
    for (size_t i = 0; i + 1 < tokens_.size(); ++i) {
      const std::string& spelling = tokens_[i].spelling;
      if (spelling == "(" || spelling == "[") ++depth;
      if (spelling == ")" || spelling == "]") --depth;
      if (depth == 0) return i > 0 && i + 2 == tokens_.size();
    }
    return false;
  }

  [[nodiscard]] const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
  }

  const Token& take() {
    const Token& token = peek();
    ++position_;
    return token;
  }

  bool accept(std::string_view spelling) {
    if (peek().spelling != spelling) return false;
    ++position_;
    return true;
  }

  [[nodiscard]] Location place(const Token& token) const {
    return text_.locate(token.offset, token.spelling.size());
  }

  [[noreturn]] void refuse(const std::string& expected) const {
    const std::string& found = peek().spelling;
    throw wrong_input(place(peek()),
                      fmt::format("expected {}, but found {}", expected,
                                  found.empty() ? "the end" : "`" + found + "`"),
                      is_c_ ? "" : hint_for_symbol(found));
  }

  void expect(const std::string& spelling) {
    if (!accept(spelling)) refuse(spelling.empty() ? "an operator" : "`" + spelling + "`");
  }

  // Some forms repeat an operand, so the count of tokens alone does not bound the tree.
  Syntax operation(Op op, const Token& token, std::vector<Syntax> operands) {
    Syntax syntax{.op = op, .operands = std::move(operands), .location = place(token)};
    for (const Syntax& operand : syntax.operands) {
      syntax.node_count += operand.node_count;
      syntax.height = std::max(syntax.height, operand.height + 1);
    }
    if (syntax.node_count > most_nodes_) refuse_length(token, most_nodes_, "values and operations");
    if (syntax.height > longest_chain) refuse_length(token, longest_chain, "operations in a row");
    return syntax;
  }

  [[noreturn]] void refuse_length(const Token& token, size_t limit, std::string_view unit) const {
    throw wrong_input(place(token),
                      fmt::format("this expression is too long: the limit is {} {}", limit, unit),
                      "compute a part of it in the caller, and pass that in `host`");
  }

  Syntax as_boolean(const Token& token, const Syntax& operand) {
    return operation(Op::logical_not, token, {operation(Op::logical_not, token, {operand})});
  }

  std::vector<Syntax> list(const std::string& closer) {
    std::vector<Syntax> items{expression()};
    while (accept(",") && peek().spelling != closer) items.push_back(expression());
    expect(closer);
    return items;
  }

  Syntax expression() {
    Syntax first = binary(1);
    const Token& token = peek();
    if (!accept(is_c_ ? "?" : "if")) return first;
    descend();
    Syntax second = is_c_ ? expression() : binary(1);
    expect(is_c_ ? ":" : "else");
    if (!is_c_) std::swap(first, second);
    Syntax whole = operation(Op::conditional, token, {first, second, expression()});
    --depth_;
    return whole;
  }

  void descend() {
    if (++depth_ > deepest_nesting) {
      throw wrong_input(place(peek()),
                        fmt::format("this expression is nested too deeply: the limit is {} levels",
                                    deepest_nesting),
                        "remove brackets, or name a constant part of it in `derived`");
    }
  }

  Syntax binary(int least_level) {
    descend();
    Syntax left = prefixed(least_level);
    while (true) {
      if (!is_c_ && least_level <= level_of(Precedence::comparison) && starts_comparison()) {
        left = comparison_chain(left);
        continue;
      }
      const auto infix = is_c_ ? c_infix(peek().spelling) : python_infix(peek().spelling);
      if (!infix || infix->level < least_level) break;
      const Token& token = take();
      Syntax right =
          binary(infix->op == Op::power ? level_of(Precedence::unary) : infix->level + 1);
      if (is_c_ && (infix->op == Op::logical_and || infix->op == Op::logical_or)) {
        left = as_boolean(token, left);
        right = as_boolean(token, right);
      }
      left = operation(infix->op, token, operand_pair(std::move(left), std::move(right)));
    }
    --depth_;
    return left;
  }

  [[nodiscard]] bool starts_comparison() const {
    const std::string& next = peek().spelling;
    const auto infix = python_infix(next);
    return (infix && is_comparison(infix->op)) || next == "is" || next == "in" ||
           (next == "not" && peek(1).spelling == "in");
  }

  // `a < b < c` means `a < b and b < c`.
  Syntax comparison_chain(Syntax left) {
    std::optional<Syntax> chain;
    while (starts_comparison()) {
      const Token& token = take();
      Syntax link;
      if (const auto infix = python_infix(token.spelling)) {
        Syntax right = binary(level_of(Precedence::bit_or));
        link = operation(infix->op, token, {left, right});
        left = std::move(right);
      } else {
        link = word_comparison(token, left);
        if (starts_comparison()) refuse("`and` or `or`");
      }
      chain =
          chain ? operation(Op::logical_and, token, operand_pair(std::move(*chain), link)) : link;
    }
    return chain.value_or(left);
  }

  // Parses `is None`, `in (a, b)` and their negations.
  Syntax word_comparison(const Token& token, const Syntax& left) {
    const bool is_negated = token.spelling == "is" ? accept("not") : token.spelling == "not";
    Syntax test;
    if (token.spelling == "is") {
      expect("None");
      test = operation(Op::is_none, token, {left});
    } else {
      if (is_negated) expect("in");
      if (peek().spelling != "(" && peek().spelling != "[") refuse("a list such as `(1, 2)`");
      test = {.value = false};
      for (const Syntax& item : list(closer_of(take().spelling))) {
        Syntax is_item = operation(Op::equal, token, {left, item});
        test = operation(Op::logical_or, token, operand_pair(std::move(test), std::move(is_item)));
      }
    }
    return is_negated ? operation(Op::logical_not, token, {test}) : test;
  }

  Syntax prefixed(int least_level) {
    const Token& token = peek();
    const int tight = level_of(Precedence::unary);
    const int loose = is_c_ ? tight : level_of(Precedence::logical_not);
    if (accept("-")) return operation(Op::negate, token, {binary(tight)});
    if (accept("~")) return operation(Op::invert, token, {binary(tight)});
    if (accept("+") || (is_c_ && accept_cast())) return binary(tight);
    if (least_level <= loose && accept(is_c_ ? "!" : "not")) {
      return operation(Op::logical_not, token, {binary(loose)});
    }
    return primary();
  }

  // Skips a cast between integer types. It has no effect, because all arithmetic is checked and in
  // 64 bits.
  bool accept_cast() {
    static const Strings type_words{"int",     "unsigned", "signed",  "long",    "size_t",
                                    "int32_t", "uint32_t", "int64_t", "uint64_t"};
    size_t length = 1;
    while (contains(type_words, peek(length).spelling)) ++length;
    if (peek().spelling != "(" || length == 1 || peek(length).spelling != ")") return false;
    position_ += length + 1;
    return true;
  }

  static bool is_keyword(const Token& token) {
    static const Strings keywords{"if", "else", "and", "or", "not", "is", "in"};
    return contains(keywords, token.spelling);
  }

  // A keyword can also be a name, because a CUDA kernel may have a parameter called `in`. The
  // exception is `not`, the only keyword that can start a value.
  [[nodiscard]] bool is_used_as_name() const {
    const Token& next = peek(1);
    const bool starts_value = next.kind == Token::Kind::literal || next.spelling == "(" ||
                              (next.kind == Token::Kind::word && !is_keyword(next));
    return peek().spelling != "not" && !starts_value;
  }

  Syntax primary() {
    static const std::map<std::string, Value> constants{{"True", true},
                                                        {"False", false},
                                                        {"true", true},
                                                        {"false", false},
                                                        {"None", std::monostate{}}};
    const Token& token = peek();
    if (accept("(")) {
      Syntax inner = expression();
      expect(")");
      return inner;
    }
    if (token.kind == Token::Kind::literal)
      return {.value = take().value, .location = place(token)};
    if (token.kind != Token::Kind::word || (is_keyword(token) && !is_used_as_name()))
      refuse("a value");
    take();
    if (accept("(")) return function_call(token);
    if (const auto constant = constants.find(token.spelling); constant != constants.end()) {
      const bool can_be_name = token.spelling == "true" || token.spelling == "false";
      return {.value = constant->second,
              .name = can_be_name ? token.spelling : "",
              .location = place(token)};
    }
    return {.op = Op::variable, .name = token.spelling, .location = place(token)};
  }

  [[nodiscard]] const Operator& function_named(const Token& token) const {
    std::string name =
        token.spelling.starts_with("triton.") ? token.spelling.substr(7) : token.spelling;
    if (name == "next_power_of_2") name = "next_pow2";
    Strings known;
    for (const Operator& entry : operators()) {
      if (entry.precedence != Precedence::call) continue;
      if (entry.spelling == name) return entry;
      known.emplace_back(entry.spelling);
    }
    throw wrong_input(place(token), fmt::format("unknown function `{}`", token.spelling),
                      suggest(name, known));
  }

  Syntax function_call(const Token& token) {
    const Operator& function = function_named(token);
    std::vector<Syntax> arguments = list(")");
    const bool is_variadic = function.op == Op::min || function.op == Op::max;
    while (is_variadic && arguments.size() > 2) {
      arguments[0] = operation(function.op, token,
                               operand_pair(std::move(arguments[0]), std::move(arguments[1])));
      arguments.erase(arguments.begin() + 1);
    }
    if (arguments.size() != function.arity) {
      throw wrong_input(place(token),
                        fmt::format("`{}` takes {}, not {}", token.spelling,
                                    count_of(function.arity, "argument"), arguments.size()));
    }
    const auto* word = std::get_if<std::string>(&arguments[0].value);
    if (function.op == Op::to_float && word != nullptr &&
        contains(Strings{"inf", "-inf", "nan", "-nan"}, *word)) {
      return {.value = std::stod(*word), .location = place(token)};
    }
    return operation(function.op, token, std::move(arguments));
  }

  const Text& text_;
  bool is_c_;
  size_t most_nodes_;
  std::vector<Token> tokens_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace

Syntax parse(const Text& text, Dialect dialect) { return Parser(text, dialect).whole(); }

Syntax parse_printed(const Text& text) {
  return Parser(text, Dialect::python, for_printed).whole();
}

std::vector<Syntax> parse_list(const Text& text, Dialect dialect) {
  return Parser(text, dialect).whole_list();
}

}  // namespace precast::expr
