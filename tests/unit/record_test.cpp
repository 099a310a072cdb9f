#include <fmt/format.h>
#include <gmock/gmock.h>

#include "manifest/read_function.hpp"
#include "record/examples.hpp"
#include "record/inference.hpp"
#include "record/merge.hpp"
#include "record/saved_calls.hpp"
#include "record/trial.hpp"
#include "support.hpp"

namespace precast::record {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Sizes = std::vector<int64_t>;

NamedValue tensor(const std::string& name, const Sizes& sizes, Sizes strides = {},
                  const std::string& type = "fp32") {
  if (strides.empty()) {
    strides.resize(sizes.size(), 1);
    for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  }
  return {name, Tensor{type, sizes, strides, std::hash<std::string>{}(name)}};
}

NamedValue constant(const std::string& name, messages::Constant value, Role role = Role::passed) {
  return {name, messages::ConstantArgument{std::move(value)}, role};
}
NamedValue integer(const std::string& name, int64_t value) { return constant(name, value); }
NamedValue real(const std::string& name, const std::string& text) {
  return constant(name, messages::Float{text});
}

// Returns the value of one key of the table that these calls give.
std::string inferred(const Calls& calls, const std::string& key) {
  Draft draft = infer_table("m:f", calls);
  settle_results(draft);
  const manifest::Node table = manifest::parse_document({"draft", draft.text()});
  const manifest::Node* value = table.find(key);
  if (value == nullptr) return "";
  return value->is_string() ? replace_all(std::string(trim(value->text().value)), "\n   ", "")
                            : value_text(*value);
}

std::unique_ptr<Table> table_of(const std::string& keys) {
  const manifest::Node root = manifest::parse_document(
      {"precast.toml", "[library]\nname = 'ops'\ntargets = ['sm_90a']\n[function.f]\n" + keys});
  return std::make_unique<Table>(manifest::read_settings(root),
                                 manifest::read_function(*root.find("function")->find("f")), ".");
}

TEST(RecordedSizes, ThoseThatVaryTogetherAreOneDimension) {
  Calls calls;
  for (const auto& [tokens, count] : {std::pair{70, 2}, {200, 5}, {300, 3}}) {
    calls.push_back(
        {{tensor("q", {tokens, 8}), tensor("starts", {count + 1}), tensor("lengths", {count}),
          tensor("flat", {int64_t{tokens} * 8}), tensor("tiles", {(tokens + 63) / 64}),
          tensor("pairs", {int64_t{tokens} * count})}});
  }
  EXPECT_EQ(inferred(calls, "signature"),
            "q: fp32[q_dim0, 8], starts: fp32[lengths_dim0 + 1], lengths: fp32[lengths_dim0], "
            "flat: fp32[q_dim0 * 8], tiles: fp32[cdiv(q_dim0, 64)], "
            "pairs: fp32[lengths_dim0 * q_dim0]");
}

TEST(RecordedSizes, TwoSizesOfOneTensorAreNotMultiplesOfEachOther) {
  EXPECT_EQ(inferred({{{tensor("x", {16, 1024})}}, {{tensor("x", {64, 4096})}}}, "signature"),
            "x: fp32[x_dim0, x_dim1]");
}

TEST(RecordedSizes, AFormulaIsReportedAsAGuess) {
  const Draft draft = infer_table(
      "m:f", {{{tensor("x", {4}), tensor("y", {8})}}, {{tensor("x", {6}), tensor("y", {12})}}});
  EXPECT_THAT(draft.guesses, ElementsAre(HasSubstr("`y` is taken to be `x_dim0 * 2`")));
}

TEST(RecordedSizes, OneCallFixesEverythingAndSaysSo) {
  const Draft draft = infer_table("m:f", {{{tensor("x", {4, 4})}}});
  EXPECT_THAT(draft.text(), HasSubstr("x: fp32[4, 4]"));
  EXPECT_THAT(guesses_about_sizes(draft), ElementsAre(HasSubstr("all are fixed")));
}

TEST(RecordedSizes, ADimensionNeverHasTheNameOfAParameter) {
  const NamedValue unused = constant("x_dim0", {}, Role::default_);
  EXPECT_EQ(inferred({{{tensor("x", {2}), unused}}, {{tensor("x", {3}), unused}}}, "signature"),
            "x: fp32[x_dim0_]");
}

TEST(RecordedSizes, ProductsFoldOnlyPlainFactors) {
  EXPECT_EQ(product_of({"a * 4", "2", "b + 1"}), "a * (b + 1) * 8");
  EXPECT_EQ(product_of({"max(a * 2 * b, 1)", "1"}), "(max(a * 2 * b, 1))");
}

TEST(RecordedStrides, AreSpansOfInnerAxesOrNumbersOrDimensions) {
  Calls calls;
  for (const auto& [rows, cols] : {std::pair{1, 16}, {3, 20}, {7, 24}}) {
    calls.push_back({{tensor("t", {rows, cols}, {1, rows}), tensor("q", {rows, 2, 4}, {24, 4, 1}),
                      tensor("a", {rows, cols}, {64, 1}), tensor("b", {rows, cols}, {64, 1}),
                      tensor("e", {rows, cols}, {0, 1})}});
  }
  EXPECT_EQ(inferred(calls, "signature"),
            "t: fp32[t_dim0, t_dim1] strides(1, t_dim0), q: fp32[t_dim0, 2, 4] strides(24, 4, 1), "
            "a: fp32[t_dim0, t_dim1] strides(a_stride0, 1), "
            "b: fp32[t_dim0, t_dim1] strides(a_stride0, 1), e: fp32[t_dim0, t_dim1] strides(0, 1)");
}

TEST(RecordedArguments, NumbersThatVaryAreScalarsAndTheOthersAreConstants) {
  Calls calls;
  for (const int n : {4, 9}) {
    calls.push_back(
        {{tensor("x", {n}), integer("n", n), real("alpha", std::to_string(n)),
          constant("flag", n == 4), integer("axis", -n), real("low", "-inf"), real("one", "1.0"),
          constant("mode", std::string("a\"b\n")), constant("type", messages::TorchDType{"bf16"}),
          constant("bias", {}), constant("unused", true, Role::default_)}});
  }
  EXPECT_EQ(inferred(calls, "signature"), "x: fp32[n], n: i32, alpha: fp32, flag: i1, axis: i32");
  EXPECT_EQ(inferred(calls, "dims"), R"({ n = "1..65536", axis = [-9, -4] })");
  EXPECT_EQ(inferred(calls, "constants"),
            R"({ low = -inf, one = 1.0, mode = "a\"b\n", type = { dtype = "bf16" } })");
  EXPECT_EQ(inferred(calls, "none"), R"(["bias"])");
}

TEST(RecordedArguments, OnlyTheChoicesOfOptionalTensorsThatWereSeenAreAllowed) {
  const Calls calls{{{tensor("x", {4}), tensor("a", {4}), tensor("b", {1})}},
                    {{tensor("x", {5}), constant("a", {}), constant("b", {})}}};
  EXPECT_EQ(inferred(calls, "signature"), "x: fp32[x_dim0], a: fp32[x_dim0]?, b: fp32[1]?");
  EXPECT_EQ(inferred(calls, "requires"),
            "(a is None and b is None) or (a is not None and b is not None)");
}

TEST(RecordedArguments, MembersAndHostArrays) {
  using Kind = messages::record::ContainerKind;
  Calls calls;
  for (const int n : {2, 3}) {
    NamedValue flags = tensor("flags", {1}, {}, "i32");
    std::get<Tensor>(flags.value).is_on_host = true;
    calls.push_back({{{"info", Container{Kind::object, messages::Reference{"Info", "", "a.b"}}},
                      tensor("info.x", {n}),
                      integer("info.most", 16),
                      constant("info.order", {}),
                      {"info.lock", Unsupported{"lock"}},
                      {"shape", Integers{{n}}},
                      {"window", Integers{{-1, -1}, true}},
                      {"empty", Container{Kind::dict}},
                      {"empty.lock", Unsupported{"lock"}},
                      {"lengths", Integers{Sizes(static_cast<size_t>(n), 7)}},
                      flags}});
  }
  EXPECT_EQ(inferred(calls, "signature"),
            "info.x: fp32[shape_0], shape.0: i32, lengths: host i32[shape_0], flags: host i32[1]");
  EXPECT_EQ(inferred(calls, "constants"), R"({ "info.most" = 16, window = [-1, -1] })");
  EXPECT_EQ(inferred(calls, "none"), R"(["info.order"])");
  EXPECT_EQ(inferred(calls, "classes"), R"({ info = "a.b:Info", lengths = "list" })");
  EXPECT_THAT(infer_table("m:f", calls).guesses, Contains(HasSubstr("`info.lock` is left out")));
}

TEST(RecordedResults, AnInputIsDroppedUnlessItIsTheOnlyResult) {
  const NamedValue x = tensor("x", {4, 2});
  const Call several{{x}, {tensor("", {4, 2}, {1, 4}), {"", x.value}, {"", Unsupported{"int"}}}};
  EXPECT_EQ(inferred({several}, "returns"), "out0: fp32[4, 2] strides(1, 4), _, _");
  EXPECT_EQ(inferred({{{x}, {{"", x.value}}}}, "returns"), "out: fp32[4, 2]");
}

TEST(RecordedGroups, OtherTypesRanksAndStringsNeedOtherTables) {
  const auto call = [](NamedValue x, const std::string& mode, const std::string& eps) {
    return Call{{std::move(x), constant("mode", mode), real("eps", eps)}};
  };
  const Calls calls{call(constant("x", {}), "a", "0.5"),
                    call(tensor("x", {2}), "a", "0.5"),
                    call(tensor("x", {2}), "a", "0.5"),
                    call(tensor("x", {3}), "a", "0.25"),
                    call(tensor("x", {2, 2}), "a", "0.5"),
                    call(tensor("x", {2}), "b", "0.5"),
                    call(tensor("x", {2}, {}, "bf16"), "a", "0.5")};
  const std::vector<Group> groups = group_calls(calls, false);
  ASSERT_EQ(groups.size(), 4U);
  EXPECT_EQ(groups[0].calls().size(), 3U);
  EXPECT_EQ(group_calls(calls, true).size(), 5U);
}

RC_GTEST_PROP(RecordedTable, AcceptsEveryCallThatItWasInferredFrom, ()) {
  Calls calls(*rc::gen::inRange<size_t>(1, 5));
  for (Call& call : calls) {
    const auto size = [] { return *rc::gen::inRange<int64_t>(0, 7); };
    const int64_t rows = size();
    const int64_t cols = size();
    const Sizes strides =
        *rc::gen::element(Sizes{cols, 1}, Sizes{1, rows}, Sizes{cols + 3, 1}, Sizes{0, 2});
    call.arguments = {tensor("x", {rows, cols}, strides), tensor("y", {rows * cols, size()}),
                      size() < 2 ? constant("z", {}) : tensor("z", {rows + 1}),
                      integer("n", size() - 1)};
    call.results = {tensor("", {size(), cols})};
  }
  const std::string text = infer_table("m:f", calls).text();
  RC_LOG() << text;
  const std::unique_ptr<Table> table = table_of(text);
  for (const Call& call : calls) {
    const std::optional<Table::Fit> fit = table->fit(call);
    const bool is_accepted = fit && fit->accepted;
    RC_ASSERT(is_accepted);
  }
}

TEST(RecordedCall, IsFittedToTheUsersOwnNames) {
  const std::unique_ptr<Table> table = table_of(R"(python = "m:f"
      signature = "starts: i32[2 * N + 1], x: fp32[T, D], alpha: fp32"
      dims = { T = "1..100", D = 8 }
      constants = { eps = 1e-5 })");
  const auto call = [](int64_t starts, int64_t rows, const std::string& eps) {
    return Call{{tensor("starts", {starts}, {}, "i32"), tensor("x", {rows, 8}), integer("alpha", 2),
                 real("eps", eps)}};
  };
  const std::optional<Table::Fit> inside = table->fit(call(7, 50, "1e-05"));
  const std::optional<Table::Fit> outside = table->fit(call(7, 101, "1e-05"));
  if (!inside || !outside) FAIL() << "a call does not fit the signature";
  EXPECT_EQ(inside->example(), "{ alpha = 2.0, N = 3, T = 50 }");
  EXPECT_FALSE(outside->accepted);
  EXPECT_FALSE(table->fit(call(8, 50, "1e-05")));
  EXPECT_FALSE(table->fit(call(7, 50, "1e-06")));
  Call with_more = call(7, 50, "1e-05");
  with_more.arguments.push_back(tensor("bias", {8}));
  EXPECT_FALSE(table->fit(with_more));
}

TEST(RecordedExamples, AreTheLeastTheMedianAndTheMostThatTheTableAccepts) {
  Calls calls;
  for (const int n : {5, 1, 200, 3, 9, 7}) calls.push_back({{tensor("x", {n})}});
  Draft draft{"m:f"};
  choose_examples(draft, *table_of("python = 'm:f'\nsignature = 'x: fp32[N]'\ndims.N = '1..9'"),
                  calls, "calls.json");
  EXPECT_THAT(draft.examples, ElementsAre("{ N = 1 }", "{ N = 5 }", "{ N = 9 }"));
  EXPECT_EQ(draft.saved_inputs, "");
}

std::string merged(const std::string& text, const std::string& before, const std::string& now) {
  TomlText edited({"precast.toml", text});
  merge_table(edited, {"function", "f"}, before, now);
  return edited.text();
}

TEST(MergedTable, KeepsCommentsAndWhatTheUserHasChanged) {
  const std::string before = R"(signature = "a"
      returns = "out"
      dims = { M = "1..4", N = [1, 2], K = 8 }
      fuse = true
      none = ["bias"]
      examples = [{ M = 1 }, { M = 2 }])";
  const std::string now = R"(signature = "b"
      returns = "out2"
      dims = { M = "1..8", N = [1, 2, 3], P = 1 }
      fuse = true
      constants = { "a.b" = 1 }
      examples = [{ M = 2 }, { M = 8 }])";
  EXPECT_EQ(merged(R"(# é
[function.f]  # mine
signature = """a"""   # the inputs
returns = "y"
dims = { M = "1..100", N = [1, 2], K = 8 }
none = ["bias"]
examples = [
  { M = 1 },  # small
  { M = 2 },
  { M = 50 }  # my own
]

# The next one.
[function.g]
)",
                   before, now),
            R"(# é
[function.f]  # mine
signature = "b"   # the inputs
returns = "y"
dims = { M = "1..100", N = [1, 2, 3], P = 1 }
examples = [
  # small
  { M = 2 },
  { M = 50 },  # my own
  { M = 8 },
]
constants = { "a.b" = 1 }

# The next one.
[function.g]
)");
}

TEST(MergedTable, FollowsEachWayToWriteATable) {
  const std::string before = "dims = { M = 1, K = 2 }\n";
  const std::string now = "dims = { M = 3, N = 4 }\nfuse = true\nexamples = [{ M = 3 }]\n";
  EXPECT_EQ(merged("[function.f]\ndims.M = 1\ndims.K = 2 # two", before, now),
            "[function.f]\ndims.M = 3\n# two\ndims.N = 4\nfuse = true\nexamples = [{ M = 3 }]");
  EXPECT_EQ(merged("[function.f]\n[function.f.dims]\n\tK = 2\n\tM = 1\n"
                   "[[function.f.examples]]\nM = 1\n",
                   before, now),
            "[function.f]\nfuse = true\n[function.f.dims]\n\tM = 3\n\tN = 4\n"
            "[[function.f.examples]]\nM = 1\n\n[[function.f.examples]]\nM = 3\n");
  EXPECT_EQ(merged("[function]\nf = { dims = {K=2,M=1}, examples = [] }\n", before, now),
            "[function]\nf = { dims = {M=3, N = 4}, examples = [{ M = 3 }], fuse = true }\n");
  EXPECT_EQ(merged("function.'f'.python = 'm:f'\n", "", "fuse = true"),
            "function.'f'.python = 'm:f'\nfunction.'f'.fuse = true\n");
  EXPECT_EQ(merged("[function.f.dims]\nM = 1\n", "", "fuse = true"),
            "[function.f.dims]\nM = 1\n\n[function.f]\nfuse = true\n");
}

TEST(MergedTable, KeepsLineEndingsAndTheByteOrderMark) {
  EXPECT_EQ(merged("\xEF\xBB\xBF# a\r\n[library]\r\nname = 'ops'", "", "fuse = true\n"),
            "\xEF\xBB\xBF# a\r\n[library]\r\nname = 'ops'\r\n\r\n[function.f]\r\nfuse = true\r\n");
}

TEST(MergedTable, DoesNotReplaceAListThatHoldsAComment) {
  const std::string text = "[function.f]\ndims.N = [\n  1,  # decoding\n  2]\n";
  TomlText edited({"precast.toml", text});
  EXPECT_THAT(merge_table(edited, {"function", "f"}, "dims.N = [1, 2]", "dims.N = [1, 2, 3]"),
              ElementsAre("dims.N"));
  EXPECT_EQ(edited.text(), text);
}

TEST(SavedCalls, KeepOnlyTheContentThatTheyNameAndRefuseANewerVersion) {
  const TemporaryFolder watched;
  const TemporaryFolder project;
  const fs::path path = project.path() / saved_calls_path("f");
  const std::string kept(64, 'a');
  const std::string stale(64, 'b');
  write_file(watched.path() / kept, "1234");
  write_file(path.parent_path() / stale, "old");
  write_file(path.parent_path() / "notes.txt", "mine");
  Call call{{tensor("x", {1})}};
  std::get<Tensor>(call.arguments[0].value).content = kept;
  write_saved_calls(path, {0, "m:f", {call}, "fuse = true\n"}, watched.path());

  EXPECT_EQ(read_saved_calls(path),
            (messages::record::SavedCalls{1, "m:f", {call}, "fuse = true\n"}));
  EXPECT_EQ(read_file(path.parent_path() / kept), "1234");
  EXPECT_FALSE(fs::exists(path.parent_path() / stale));
  EXPECT_TRUE(fs::exists(path.parent_path() / "notes.txt"));

  const std::string text = read_file(path);
  const auto report_for = [&](const std::string& from, const std::string& to) {
    write_file(path, replace_all(text, from, to));
    return testing::report_of([&] { read_saved_calls(path); });
  };
  EXPECT_THAT(report_for("\"version\":1", "\"version\":2,\"more\":0"), HasSubstr("has version 2"));
  EXPECT_THAT(report_for(kept, "../../precast.toml"), HasSubstr("is damaged"));
  EXPECT_THAT(report_for("\n", "\r\n"), Not(HasSubstr("error")));
}

}  // namespace
}  // namespace precast::record
