#include <gmock/gmock.h>

#include "emit/c/header.hpp"
#include "manifest/entry_points.hpp"
#include "support.hpp"

namespace precast::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr std::string_view good_manifest = R"toml([library]
name = "ops"
targets = ["sm_80"]

[kernel.scale]
triton = "kernels.py:scale"
signature = "x: *const fp32, n: i32"
grid = "cdiv(n, 8)"
)toml";

std::string edited(std::string_view from, std::string_view to) {
  EXPECT_THAT(good_manifest, HasSubstr(from));
  return replace_all(std::string(good_manifest), from, to);
}

std::string extended(std::string_view lines) {
  return std::string(good_manifest) + std::string(lines);
}

std::string problems_of(const std::string& text) {
  return report_of([&] { languages::read_manifest({"precast.toml", text}); });
}

std::string header_of(const std::string& text) {
  const manifest::Manifest read = languages::read_manifest({"precast.toml", text});
  Library library{read.name, read.abi_version, read.targets, {}, true, read.banner()};
  for (const manifest::EntryPoint& entry : manifest::list_entry_points(read))
    library.programs.push_back(entry.program);
  return emit::emit_header(library);
}

}  // namespace

TEST(Manifest, AnErrorHasItsFileLineCaretAndHint) {
  EXPECT_EQ(problems_of(extended("num_wraps = 4\n")),
            "precast.toml:9:1: error: unknown key `num_wraps`\n"
            " 9 | num_wraps = 4\n"
            "   | ^~~~~~~~~\n"
            "  hint: did you mean `num_warps`?\n");
  EXPECT_THAT(problems_of(edited("n: i32", "é: i32, n: i33")), HasSubstr("precast.toml:7:30:"));
  EXPECT_THAT(problems_of(edited("n: i32", "n: i33")),
              HasSubstr("n: i33\"\n   |                                 ^~~\n"));
}

TEST(Manifest, NamesEachKindOfMistake) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {edited("sm_80", "sm_81"), "did you mean `sm_80`?"},
      {edited("sm_80", "compute_90"), "runs on that chip alone"},
      {edited("\"sm_80\"", R"("sm_80", "gfx942")"), "cannot hold both sm_80 and gfx942"},
      {edited("[\"sm_80\"]", "[]"), "at least one target"},
      {edited("[\"sm_80\"]", "\"sm_80\""), "`targets` takes a list, not a string"},
      {edited("[library]", "[libary]"), "did you mean `library`?"},
      {edited("\"ops\"", "\"my-ops\""), "cannot be the name of a library"},
      {edited("kernel.scale", "kernel.load"), "cannot be named `load`"},
      {edited("kernel.scale", "kernel.rt_scale"), "`rt_` starts"},
      {edited("kernel.scale", "kernel.scale_supported"), "`_supported` ends"},
      {edited("kernels.py:scale", "kernels.py"), "file.py:name"},
      {edited("grid = ", "# "), "`scale` lacks `grid`"},
      {edited("cdiv(n, 8)", "1, 2, 3, 4"), "three dimensions at most"},
      {edited("n: i32", "x: i32"), "`x` is declared twice"},
      {edited("n: i32", "i32"), "expected `name: type`"},
      {edited("fp32, n", "fp32 n"), "commas between entries"},
      {edited("n: i32", "n: i32:8"), "`:8` is not a hint"},
      {edited("n: i32", "n: fp32:16"), "cannot take a hint"},
      {edited("n: i32", "n: i32?"), "only a pointer can be optional"},
      {edited("n: i32", "n: fp8e5"), "cannot take a scalar"},
      {extended("constants = { n = 1 }"), "both a C parameter and a constant"},
      {extended("constants = { B = 1 }\nnone = [\"B\"]"), "`B` is given twice"},
      {extended("specialize = [{ B = [1, true] }]"), "listed twice"},
      {extended("specialize = [{ B = [1.5] }]"), "int64_t"},
      {extended("specialize = [[{ A = 1, B = 2 }, { A = 2 }]]"), "lacks `B`"},
      {extended("types = { T = [\"fp61\"] }"), "did you mean `fp16`?"},
      {extended("when = \"n > 1\""), "unknown key `when`"},
      {extended("[kernel.scale.variant]\nname = \"a\""), "[[kernel.scale.variant]]"},
      {extended("bind = { d = { descriptor = \"x\", shape = \"n, n\", block = \"8\" } }"),
       "but `shape` has 2"},
      {extended("grid = \"1\""), "precast.toml:9:"},
      {extended("[function.norm]"), "`norm` lacks `python`"},
      {"\xFF\xFE[", "UTF-16"},
  };
  for (const auto& [text, expected] : mistakes)
    EXPECT_THAT(problems_of(text), HasSubstr(expected)) << text;
}

TEST(Manifest, OneKernelsMistakeHidesNoOthers) {
  EXPECT_THAT(problems_of(extended("gird = 1\n[kernel.other]\nsignatur = \"\"")),
              AllOf(HasSubstr("`gird`"), HasSubstr("`signatur`")));
}

TEST(Manifest, TwoKernelsCannotMakeOneSymbol) {
  const std::string second = edited("kernel.scale", "kernel.scale_fp16");
  EXPECT_THAT(
      problems_of(extended("types = { T = [\"fp16\"] }\n" + second.substr(second.find("[kernel")))),
      HasSubstr("both make the entry point `scale_fp16`"));
}

TEST(Manifest, ReadsWhatPeopleSaveAndType) {
  const std::string expected = header_of(std::string(good_manifest));
  EXPECT_EQ(header_of("\xEF\xBB\xBF" + edited("\n", "\r\n")), expected);
  EXPECT_EQ(header_of(edited("x: *const fp32, n: i32", " x : * const float32 ,n:int32, ")),
            expected);
  for (const char* name : {"SM_90", "90a", "sm90", "9.0", "sm_90a"}) {
    EXPECT_EQ(find_target(Text::standalone("", name))->name, "sm_90a") << name;
  }
}

TEST(Manifest, ThePrototypeFollowsTheWrittenOrder) {
  const std::string header =
      header_of(edited("x: *const fp32, n: i32", "z: *const U, a: *T?, h: bf16, on: i1") + R"(
host = "n: u64"
types = { U = ["fp64"], T = ["bf16", "i8"] }
specialize = [{ Y = [1, 2], B = [3] }, [{ N = 96, OFF = 0 }, { OFF = 96, N = 128 }]]
)");
  const std::string rest =
      ", float h, bool on, uint64_t n, int64_t Y, int64_t B, int64_t N, int64_t OFF);";
  EXPECT_THAT(header,
              HasSubstr("int ops_scale_fp64_bf16(void* stream, const double* z, void* a" + rest));
  EXPECT_THAT(header,
              HasSubstr("int ops_scale_fp64_i8(void* stream, const double* z, int8_t* a" + rest));
}

TEST(Manifest, AVariantInheritsWhatItDoesNotSet) {
  const manifest::Manifest read = languages::read_manifest({"", extended(R"(
constants = { A = 1, B = 2 }
num_warps = 8
[[kernel.scale.variant]]
constants = { B = 3 }
derived = { A = "B + 1" }
[[kernel.scale.variant]]
triton = "other.py:scale"
)")});
  const std::vector<manifest::VariantSpec>& variants = read.kernels[0].variants;
  ASSERT_EQ(variants.size(), 2);
  ASSERT_EQ(variants[0].constants.size(), 1);
  EXPECT_EQ(variants[0].constants[0].value.value, expr::Value(int64_t{3}));
  EXPECT_EQ(variants[1].constants.size(), 2);
  EXPECT_EQ(variants[1].options.size(), 1);
  EXPECT_EQ(variants[0].source.text() + " " + variants[1].source.text(),
            "kernels.py:scale other.py:scale");
}

TEST(Manifest, CutAnywhereItIsReadOrRefused) {
  size_t refused = 0;
  for (size_t size = 0; size < good_manifest.size(); ++size) {
    refused += problems_of(std::string(good_manifest.substr(0, size))).empty() ? 0U : 1U;
  }
  EXPECT_EQ(refused, good_manifest.size() - 1);  // only the last newline can go
}

TEST(Targets, SharedMemoryIsThatOfTheSmallestChipServed) {
  const auto targets = [](const Strings& names) {
    std::vector<Text> texts;
    for (const std::string& name : names) texts.push_back(Text::standalone("", name));
    return find_targets(texts);
  };
  const Target& ampere = *targets({"sm_80"})[0];
  EXPECT_EQ(least_shared_bytes(ampere, targets({"sm_80", "sm_90a"})), 99 * 1024);
  EXPECT_EQ(least_shared_bytes(ampere, targets({"sm_80", "sm_86"})), 163 * 1024);
}

}  // namespace precast::testing
