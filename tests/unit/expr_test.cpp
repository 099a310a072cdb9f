// tests/e2e/test_expressions.py also checks the language's arithmetic against Python itself.
#include <gmock/gmock.h>
#include <runtime/arithmetic.h>

#include "expr/print_code.hpp"
#include "support.hpp"

namespace precast::testing {

using ::testing::HasSubstr;

TEST(Expressions, FoldsWhatIsConstant) {
  EXPECT_EQ(expression("cdiv(n, 2 ** 10) * 1 + 0").text(), "cdiv(n, 1024)");
  EXPECT_EQ(expression("n if 1 < 2 else 1 // 0").text(), "n");
  EXPECT_EQ(expression("None is None or n % None == 0").text(), "True");
  EXPECT_EQ(expression("'fp16' in ('bf16', 'fp16')").text(), "True");
  EXPECT_EQ(expression("triton.next_power_of_2(100) + triton.cdiv(7, 2)").text(), "132");
  EXPECT_EQ(expression("64 ** -0.5").text(), "0.125");
}

TEST(Expressions, ListsMayHaveBracketsAndATrailingComma) {
  for (const char* text : {"n, m", "(n, m)", "[n, m,]", "(n), (m)", "(n + 1) * 2, m"}) {
    EXPECT_EQ(expr::parse_list(Text::standalone("grid", text)).size(), 2) << text;
  }
  EXPECT_EQ(expr::parse_list(Text::standalone("grid", "(n + 1) * (m)")).size(), 1);
}

TEST(Expressions, TheCDialectFollowsC) {
  const auto value = [](const char* text) {
    return expr::resolve_integer(expr::parse(Text::standalone("grid", text), expr::Dialect::c), {})
        .as_integer();
  };
  EXPECT_EQ(value("-7 / 2"), -7 / 2);
  EXPECT_EQ(value("-7 % 2"), -7 % 2);
  EXPECT_EQ(value("6 & 2 == 2"), 0);
  EXPECT_EQ(value("3 > 2 > 1"), 0);
  EXPECT_EQ(value("5 && 7"), 1);
  EXPECT_EQ(value("!0 + 1"), 2);
  EXPECT_EQ(value("0 ? 1 : 010 + 0x10u"), 24);
  EXPECT_EQ(value("(unsigned int)(9 + 1) / 4L"), 2);
}

TEST(Expressions, ErrorsPointAtTheCause) {
  const auto report = [](const char* text) { return report_of([&] { expression(text); }); };
  EXPECT_THAT(report("cdiv(n, BLOK)"), HasSubstr("1:9: error: unknown name `BLOK`"));
  EXPECT_THAT(report("cdvi(n, 2)"), HasSubstr("did you mean `cdiv`?"));
  EXPECT_THAT(report("n > 1 && m > 1"), HasSubstr("write `and`"));
  EXPECT_THAT(report("cdiv(n)"), HasSubstr("takes 2 arguments, not 1"));
  EXPECT_THAT(report("cdiv(n, 2.0)"), HasSubstr("cannot take `2.0`, which is a float"));
  EXPECT_THAT(report("n +"), HasSubstr("expected a value, but found the end"));
  EXPECT_THAT(report("9223372036854775808"), HasSubstr("does not fit in 64 bits"));
  EXPECT_THAT(report("n + 1 // 0 * 0; exit(1)"), HasSubstr("found `;`"));
  EXPECT_THAT(report("4 // (2 - 2)"), HasSubstr("divides by zero"));
  EXPECT_THAT(report("n ** 0.5"), HasSubstr("takes only constants"));
}

TEST(Expressions, RefusesWhatWouldExhaustTheStackOrMemory) {
  std::string doubling = "n";
  for (int i = 0; i < 40; ++i) doubling = "(" + doubling + " or m)";
  for (const std::string& text :
       {std::string(3000, '(') + "1", std::string(3000, '-') + "n", doubling}) {
    EXPECT_THAT(report_of([&] { expression(text); }), HasSubstr("too"));
  }
}

TEST(Expressions, AChainOfTestsIsOneLevelOfCode) {
  const expr::CodeNames names{[](const expr::Variable& variable) { return variable.name; }, ""};
  const std::string code = expr::to_code(expression("n in (1, 2, 3) and m > 0 and m < 9"), names);
  EXPECT_EQ(replace_all(replace_all(code, "rt_int(n)", "n"), "rt_int(m)", "m"),
            "(((n == 1) || (n == 2) || (n == 3)) && (m > 0) && (m < 9))");
}

TEST(Expressions, AKeywordInThePlaceOfAValueIsAName) {
  const expr::Scope scope{
      {"in", Expr::integer(2)}, {"if", Expr::integer(3)}, {"true", Expr::integer(5)}};
  const auto text = [&](const char* written) {
    return expr::resolve(expr::parse(Text::standalone("", written)), scope).text();
  };
  EXPECT_EQ(text("in * if if in in (in, 7) else if"), "6");
  EXPECT_EQ(text("true + false"), "5");
  EXPECT_EQ(expression("true").text(), "True");
  EXPECT_THAT(report_of([] { expression("n > and m"); }), HasSubstr("but found `and`"));
}

RC_GTEST_PROP(Expressions, AnyTextParsesOrIsAnError, ()) {
  const auto piece = rc::gen::element<std::string>("n", "1", "0x", "2.", "e", "(", ")", "[", ",",
                                                   "'", "-", "**", "<", " if ", " else ", " not ",
                                                   " in ", " is ", "min", "None", "\xff");
  const std::string text = join(*rc::gen::container<Strings>(piece), "");
  try {
    const Expr parsed = expression(text);
    RC_ASSERT(expression(parsed.text()) == parsed);
  } catch (const Error& error) {
    RC_ASSERT(error.diagnostics().front().location.offset <= text.size());
  }
}

RC_GTEST_PROP(Arithmetic, RoundsToHalfAsTheCompilerDoes, (uint64_t noise)) {
  // Few digits make ties likely, and the exponents reach past both ends of the type.
  const auto digits = static_cast<double>(noise >> *rc::gen::inRange(11, 64));
  const double value = std::ldexp(digits, *rc::gen::inRange(-80, 20)) * (noise % 2 == 0 ? 1 : -1);
#ifdef __FLT16_MAX__
  RC_ASSERT(rt_to_fp16(value) == std::bit_cast<uint16_t>(static_cast<_Float16>(value)));
#else
  RC_SUCCEED("this compiler has no _Float16");
#endif
}

RC_GTEST_PROP(Arithmetic, RoundsToTheNearestBfloat, ()) {
  const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<uint32_t>());
  const auto value = std::bit_cast<float>(*rc::gen::arbitrary<bool>() ? bits : (bits & ~0x7fffU));
  const auto word = std::bit_cast<uint32_t>(value);
  const uint32_t nearest =
      std::isnan(value) ? word >> 16U | 0x7fffU : (word + 0x7fffU + (word >> 16U & 1U)) >> 16U;
  RC_ASSERT(rt_to_bf16(value) == nearest);
}

}  // namespace precast::testing
