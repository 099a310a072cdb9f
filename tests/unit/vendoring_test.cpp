// The lock's text, and the commands for compilers that are not installed here.
#include <gmock/gmock.h>

#include "lock/lock.hpp"
#include "support.hpp"
#include "toolchain/toolchain.hpp"

namespace precast::testing {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

lock::Lock full_lock() {
  const std::string digest = lock::digest_of("bytes");
  return {"ops",
          "precast.toml",
          {"triton 3.6.0"},
          true,
          {"sm_90a", "sm_80"},
          lock::declarations_in("[library]\nname = \"ops\"\n[kernel.a]\n  grid = 1\n"),
          {{"../a b.py", digest}},
          {"shadow.py"},
          {{"fla-core", {"0.5", {{"fla/x.py", digest}}}}},
          {{"a", digest}, {"include/ops.h", digest}},
          {{"data", "folder"}, {"a flag", "12"}},
          {{"data", digest}},
          {{"current", digest}, {"plain", "none"}}};
}

TEST(Lock, ReadsWhatItWrote) {
  EXPECT_EQ(lock::parse_lock({"lock", lock::lock_text(full_lock(), {"one", "", "two"})}),
            full_lock());
}

TEST(Lock, OneThatIsCutShortIsNeverTakenForWhole) {
  const std::string text = lock::lock_text(full_lock(), {});
  for (size_t size = 0; size + 1 < text.size(); ++size) {
    lock::Lock read;
    (void)report_of([&] { read = lock::parse_lock({"lock", text.substr(0, size)}); });
    ASSERT_NE(read.artifacts, full_lock().artifacts) << size;
  }
}

TEST(Lock, NoArtifactLiesOutsideTheTree) {
  for (const char* path : {"../secret", "/etc/passwd", "a/../../b"}) {
    lock::Lock lock = full_lock();
    lock.artifacts[path] = lock::digest_of("");
    EXPECT_THAT(report_of([&] { lock::parse_lock({"lock", lock::lock_text(lock, {})}); }),
                HasSubstr("leads outside its folder"));
  }
}

TEST(Lock, LineEndsCountOnlyInBinaries) {
  EXPECT_EQ(lock::digest_of("a\r\nb"), lock::digest_of("a\nb"));
  EXPECT_NE(lock::digest_of({"\0\r\n", 3}), lock::digest_of({"\0\n", 2}));
}

TEST(Toolchains, MsvcGetsItsOwnProgramsAndFlags) {
  const Toolchain toolchain({.name = "MSVC", .is_debug = true}, Host::windows);
  const LibrarySources sources{"ops",
                               {{"include/ops.h", "int ops_scale(void* stream);\n"},
                                {"src/ops/images/sm_80/scale.0a1b.cubin", "\x7f"}},
                               {"MINE"}};
  const Plan plan = plan_library(toolchain.tools(), {Compiler::Family::msvc, true}, sources, {});
  ASSERT_EQ(plan.commands.size(), 3U);
  EXPECT_THAT(plan.commands[0], ::testing::IsSupersetOf({"cl", "/std:c++20", "/Od", "/DMINE"}));
  EXPECT_EQ(plan.commands[1][0], "lib");
  EXPECT_THAT(plan.commands[2], Contains("/DEBUG"));
  for (const Strings& command : plan.commands) {
    EXPECT_THAT(command, Not(Contains(::testing::StartsWith("-"))));
  }
  EXPECT_EQ(plan.files.at("ops.def"), "EXPORTS\n ops_scale\n");
  EXPECT_THAT(plan.files.at("precast-images.h"), HasSubstr("rt_image_0a1b[]"));
}

TEST(Toolchains, WindowsOffersOnlyMsvc) {
  EXPECT_THAT(report_of([] { (void)Toolchain({.name = "gnu"}, Host::windows); }),
              HasSubstr("here it can be msvc"));
}

}  // namespace precast::testing
