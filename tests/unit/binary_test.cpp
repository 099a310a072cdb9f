// Tests the cubin reader on the runtime suite's real cubins.
#include <gmock/gmock.h>

#include "base/files.hpp"
#include "binary/verify.hpp"
#include "support.hpp"

namespace precast::testing {
namespace {

using ::testing::HasSubstr;

std::string scale_image(const std::string& target) {
  for (const auto& file : fs::directory_iterator(fs::path(SUITE_IMAGES) / target)) {
    std::string image = read_file(file);
    if (image.find("suite_scale") != std::string::npos) return image;
  }
  throw std::logic_error("the suite has no suite_scale");
}

std::string mismatch_of(const std::string& target, uint32_t threads, const Strings& types) {
  Launch launch{std::make_shared<Kernel>(Kernel{.function = "suite_scale",
                                                .target = find_target(Text::standalone("", target)),
                                                .image = "",
                                                .block = {threads, 1, 1}}),
                {}};
  for (const std::string& type : types) {
    launch.arguments.emplace_back(
        ValueArgument{"", {data_type(type == "*" ? "u8" : type), type == "*"}, {}});
  }
  return report_of([&] {
    binary::verify_launch(launch, binary::read_kernel_facts(scale_image("sm_90a"), "suite_scale"));
  });
}

}  // namespace

TEST(Cubin, GivesItsArchitectureAndLayout) {
  for (const char* target : {"sm_80", "sm_90a"}) {
    const binary::KernelFacts facts = binary::read_kernel_facts(scale_image(target), "suite_scale");
    EXPECT_EQ(facts.architecture, target);
    EXPECT_EQ(facts.parameters, (std::vector<binary::ParameterSlot>{
                                    {0, 8}, {8, 8}, {16, 4}, {20, 4}, {24, 8}, {32, 8}}));
    EXPECT_EQ(facts.required_threads, 128);
    EXPECT_GT(facts.registers, 0);
  }
  EXPECT_THROW(binary::read_kernel_facts(scale_image("sm_80"), "another"), binary::MalformedImage);
}

TEST(Cubin, CutAnywhereIsMalformed) {
  const std::string image = scale_image("sm_90a");
  for (size_t size = 0; size < image.size(); ++size) {
    ASSERT_THROW(binary::read_kernel_facts(image.substr(0, size), "suite_scale"),
                 binary::MalformedImage)
        << size;
  }
}

TEST(Cubin, ChangedAnywhereIsReadOrMalformed) {
  const std::string image = scale_image("sm_90a");
  size_t malformed = 0;
  for (size_t i = 0; i < image.size(); ++i) {
    std::string changed = image;
    changed[i] = static_cast<char>(~changed[i]);
    try {
      binary::read_kernel_facts(changed, "suite_scale");
    } catch (const binary::MalformedImage&) {
      ++malformed;
    }
  }
  EXPECT_GT(malformed, 0);
}

TEST(Verification, StopsEachKindOfMismatch) {
  const Strings right{"*", "*", "i32", "i32", "*", "*"};
  EXPECT_EQ(mismatch_of("sm_90a", 128, right), "");
  EXPECT_THAT(mismatch_of("sm_100a", 128, right), HasSubstr("its architecture"));
  EXPECT_THAT(mismatch_of("sm_90a", 256, right), HasSubstr("threads per block"));
  EXPECT_THAT(mismatch_of("sm_90a", 128, {"*", "*", "i32", "i32", "*"}),
              HasSubstr("its parameters"));
  EXPECT_THAT(mismatch_of("sm_90a", 128, {"*", "*", "fp64", "i32", "*", "*"}),
              HasSubstr("8@0 8@8 8@16 4@24"));
}

}  // namespace precast::testing
