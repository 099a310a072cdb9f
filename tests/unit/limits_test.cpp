// Tests the limits of docs/reference/limits.md, each from below and from above.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "manifest/entry_points.hpp"
#include "program/outline.hpp"
#include "support.hpp"
#include "tune/results/results.hpp"

namespace precast::testing {
namespace {

using ::testing::HasSubstr;

// Repeats `pattern` `count` times, with each `#` replaced by the numbers from 1 to `count`.
std::string series(std::string_view pattern, int count, std::string_view separator = ", ") {
  Strings items;
  for (int i = 1; i <= count; ++i)
    items.push_back(replace_all(std::string(pattern), "#", std::to_string(i)));
  return join(items, separator);
}

std::string with_library(const std::string& tables) {
  return "[library]\nname = \"ops\"\ntargets = [\"sm_80\"]\n" + tables;
}

std::string kernel_table(const std::string& lines, const std::string& signature = "n: i32") {
  return fmt::format("[kernel.k]\ntriton = \"k.py:k\"\ngrid = 1\nsignature = \"{}\"\n{}\n",
                     signature, lines);
}

std::string function_table(const std::string& lines, const std::string& signature = "x: fp32[n]") {
  return fmt::format("[function.f]\npython = \"k.py:f\"\nsignature = \"{}\"\n{}\n", signature,
                     lines);
}

std::string refusal_of(const std::string& tables) {
  return report_of([&] { languages::read_manifest({"precast.toml", with_library(tables)}); });
}

}  // namespace

TEST(Limits, VariantsAreCountedAndNotExpanded) {
  const std::string half_a_million =
      fmt::format("specialize = [{{ A = [{}], B = [{}] }}]\n", series("#", 1000), series("#", 500));
  EXPECT_EQ(refusal_of(kernel_table(half_a_million)), "");
  for (const std::string& tables : {
           kernel_table(half_a_million, "p: *fp32?"),
           kernel_table(half_a_million + R"(types = { T = ["fp16", "bf16"] })"),
           kernel_table(half_a_million + "variant = [{}, {}]"),
           kernel_table(half_a_million) + function_table(""),
           kernel_table("specialize = [{" + series("A# = [1, 2, 3]", 700) + "}]"),
           kernel_table("", series("p#: *fp32?", 70)),
           function_table("", series("x#: fp32[n]?", 70)),
       }) {
    EXPECT_THAT(refusal_of(tables), HasSubstr("variants, and the limit is 500000"));
  }
}

TEST(Limits, EntryPointsAreCountedAndNotExpanded) {
  const auto types = [](int count) {
    return "types = {" + series(R"(T# = ["fp16", "bf16"])", count) + "}";
  };
  EXPECT_EQ(refusal_of(kernel_table(types(10))), "");
  EXPECT_THAT(refusal_of(kernel_table(types(80))), HasSubstr("more than 1024 entry points"));
  const std::string table = replace_all(kernel_table(types(10)), "kernel.k", "kernel.k@");
  Strings tables;
  for (int i = 0; i < 65; ++i) tables.push_back(replace_all(table, "@", std::to_string(i)));
  EXPECT_THAT(refusal_of(join(tables, "")), HasSubstr("entry points, and the limit is 65536"));
}

TEST(Limits, ALongLineIsReadAndQuotedInPart) {
  const std::string rows = series("{ A = #, B = 1 }", 10000);
  EXPECT_EQ(refusal_of(kernel_table("specialize = [[" + rows + "]]")), "");
  const std::string start = "specialize = [[" + rows + ", { A = 0, ";
  const std::string report = refusal_of(kernel_table(start + "C = 1 }, " + rows + "]]"));
  EXPECT_THAT(report, HasSubstr(fmt::format(":8:{}: error: unknown key `C`", start.size() + 1)));
  EXPECT_LT(report.size(), 1000);
}

TEST(Limits, ReadingStopsAtManyProblems) {
  for (const std::string& tables :
       {series("key# = 1", 300, "\n"), series("[kernel.k#]", 300, "\n")}) {
    const Strings lines = split(refusal_of(tables), '\n');
    const auto is_error = [](const auto& line) { return line.starts_with("precast.toml:"); };
    EXPECT_EQ(std::count_if(lines.begin(), lines.end(), is_error), 200);
  }
}

TEST(Limits, TomlNestsByBracketsAndByDots) {
  const std::string tuple = std::string(150, '[') + std::string(150, ']');
  EXPECT_EQ(refusal_of(kernel_table("constants = { A = " + tuple + " }")), "");
  const std::string dots = series("a", 100'000, ".");
  for (const std::string& line :
       {dots + " = 1", "[" + dots + "]", "a = " + std::string(100'000, '['),
        "a = " + series("{ b.c = ", 101, ""), R"(a = ['\', """"x"""", {)" + dots}) {
    EXPECT_THAT(refusal_of(line), HasSubstr("nested too deeply: the limit is 200"));
  }
  const std::string harmless = series("[a.", 300, "");
  EXPECT_EQ(refusal_of(kernel_table(fmt::format(
                "# {0}\nconstants = {{ A = '{0}', B = \"\\\"{0}\", C = '''\n'{0}''', D = [{1}] }}",
                harmless, series("#.5", 300)))),
            "");
}

TEST(Limits, JsonNestingIsLimited) {
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  const auto tuning_file = [&](size_t depth) {
    const std::string text = R"({"version":1,"results":[],"note":)" + nested(depth) + "}";
    return report_of([&] { tune::parse_results(text, "tuning"); });
  };
  EXPECT_EQ(tuning_file(511), "");
  EXPECT_THAT(tuning_file(512), HasSubstr("more than 512 levels"));
  const std::string outline =
      R"({"version":1,"entry_points":[],"recipes":)" + nested(200'000) + "}";
  EXPECT_THAT(report_of([&] { parse_outline(outline, "outline"); }), HasSubstr("too deeply"));
  EXPECT_TRUE(is_nested_too_deeply(std::string(200'000, '\x91'), Json::input_format_t::msgpack));
}

TEST(Limits, ExpressionLengthAndDepthAreLimited) {
  const auto refusal = [](const std::string& text) { return report_of([&] { expression(text); }); };
  EXPECT_EQ(refusal(series("n", 1000, " + ")), "");
  EXPECT_THAT(refusal(series("n", 1001, " + ")), HasSubstr("the limit is 2000 values"));
  EXPECT_THAT(refusal(series("n", 100'000, " + ")), HasSubstr("the limit is 4096 tokens"));
  EXPECT_EQ(refusal(std::string(199, '(') + "n" + std::string(199, ')')), "");
  EXPECT_THAT(refusal(std::string(200, '(') + "n"), HasSubstr("the limit is 200 levels"));
  const Text chain = Text::standalone("", series("n", 5000, "+"));
  EXPECT_THAT(report_of([&] { expr::parse_printed(chain); }),
              HasSubstr("4096 operations in a row"));
}

TEST(Limits, SignatureAndSetSizesAreLimited) {
  for (const std::string& tables :
       {kernel_table("", std::string(65536, ',')), function_table("", std::string(65536, ','))})
    EXPECT_THAT(refusal_of(tables), HasSubstr("this signature is too long"));
  EXPECT_THAT(refusal_of(function_table("dims = { n = [" + series("#0", 4097) + "] }")),
              HasSubstr("4097 values, and the limit is 4096"));
  const std::string name(100, 'n');
  EXPECT_THAT(
      refusal_of(function_table(fmt::format("dims = {{ {} = [{}] }}", name, series("#0", 700)),
                                "x: fp32[" + name + "]")),
      HasSubstr("the limit is 65536 characters"));
}

TEST(Limits, AnOutlineHoldsALargeSet) {
  const manifest::Manifest read = languages::read_manifest(
      {"", with_library(function_table("dims = { n = [" + series("#0", 1100) + "] }"))});
  const Outline outline{{{manifest::list_entry_points(read).at(0).program}}};
  EXPECT_EQ(parse_outline(outline_text(outline, {}), "").entries.at(0).program.domain,
            outline.entries[0].program.domain);
}

}  // namespace precast::testing
