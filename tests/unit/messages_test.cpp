// Tests that a message is checked at the border, and that the error names the field.
#include <gmock/gmock.h>

#include "messages/trace.hpp"
#include "support.hpp"

namespace {

using precast::messages::trace::Trace;

std::string report_of_trace(const char* text) {
  return precast::testing::report_of(
      [&] { precast::messages::decode<Trace>(precast::Json::parse(text)); });
}

}  // namespace

TEST(Messages, AValidMessageSurvivesARoundTrip) {
  const auto json = precast::Json::parse(R"({"guards": [{"expression": "n", "value": 4}], "steps":
      [{"source": {"storage": 0, "offset": "0"}, "target": {"storage": 1, "offset": "8"},
        "bytes": "n"}]})");
  const auto trace = precast::messages::decode<Trace>(json);
  EXPECT_EQ(std::get<precast::messages::trace::Copy>(trace.steps.at(0)).target.offset, "8");
  EXPECT_EQ(precast::messages::encode(trace), json);
}

TEST(Messages, AWrongMessageIsRefusedWithThePathOfItsField) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"[]", "it should be an object"},
      {"{}", ".guards is missing"},
      {R"({"guards": [], "stepz": []})", ".stepz is unknown"},
      {R"({"guards": [{"expression": 1}]})", ".guards[0].expression should be"},
      {R"({"guards": [], "replaced": [0, -1]})", ".replaced[1] should be"},
      {R"({"guards": [], "steps": [{"other": 1}]})", ".steps[0] has none of the forms"},
      {R"({"guards": [], "rejection": {"kind": "odd", "message": ""}})",
       R"(.rejection.kind cannot be "odd")"}};
  for (const auto& [text, complaint] : cases)
    EXPECT_THAT(report_of_trace(text), ::testing::HasSubstr(complaint));
}
