// Tests how code is extracted from a language model's reply.
#include <gtest/gtest.h>

#include "generate/reply.hpp"

namespace {

using precast::generate::without_reasoning;

std::optional<std::string> code_of_reply(const std::string& text) {
  return precast::generate::code_in(without_reasoning({text}).text);
}

}  // namespace

TEST(Replies, CodeComesFromTheAnswerAndNeverFromTheReasoning) {
  const std::string code = "class ModelNew: pass\n";
  const std::string answer = "```python\n" + code + "```\n";
  const std::string draft = "```python\nclass ModelNew: pass  # a draft, and longer\n";
  for (const std::string& reply : {
           "<think>\n" + draft + "```\n</think>\n\n" + answer,
           "The template opened it.\n" + draft + "```\n</think>" + answer,
           "It leaves a fence open.\n" + draft + "</think>\n" + answer,
           "<think>\n" + draft + "```</think>\n" + code,
           "<think>\nI end with </think> soon.\n" + draft + "```\n</think>\n" + answer,
           "<think>One.</think>\n" + answer + "<think>\n" + draft + "```\n</think>\nDone.",
           "Well. <think>\r\n" + draft + "```\r\n</think>\r\n" + answer,
           "<thinking>\n" + draft + "```\n</thinking>\n" + answer,
           "[THINK]So:\n" + draft + "```\n[/THINK]" + answer,
       }) {
    EXPECT_EQ(code_of_reply(reply), code) << reply;
    EXPECT_FALSE(without_reasoning({reply}).is_cut_off) << reply;
  }
}

TEST(Replies, TagsInTheAnswersCodeAreOnlyText) {
  const std::string code = "class ModelNew: pass\n# <think>\n# </think>\n";
  EXPECT_EQ(code_of_reply("No <think> here.\n```python\n" + code + "```"), code);
}

TEST(Replies, ReasoningThatNeverEndsIsCutOff) {
  EXPECT_TRUE(without_reasoning({"<think>\n```python\nclass ModelNew: pass\n```\n"}).is_cut_off);
}
