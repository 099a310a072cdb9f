// The cache, the build record and the workers' frames.
#include <bit>
#include <thread>

#include "base/hash.hpp"
#include "build/record.hpp"
#include "cache/results.hpp"
#include "cache/roots.hpp"
#include "support.hpp"
#include "worker/frames.hpp"

namespace precast::testing {

class Storage : public ::testing::Test {
 protected:
  // The cache objects of one run of the tool.
  struct Run {
    explicit Run(const fs::path& root, const std::string& project = "project")
        : store(root / "cache"), results(store, fingerprints, root / project) {}
    cache::Store store;
    cache::Fingerprints fingerprints{store};
    cache::Results results;
  };

  [[nodiscard]] const fs::path& root() const { return folder_.path(); }

  void remember(const Json& result) const {
    Run run(root());
    const auto set =
        run.results.add_input_set({.portable = {.read = {"kernel.py"}, .absent = {"shadow.py"}}});
    ASSERT_TRUE(set.has_value());
    run.results.add(key, {set.value_or("")}, {.result = result});
  }

  [[nodiscard]] Json recall(const std::string& project = "project") const {
    return Run(root(), project).results.find(key).value_or(messages::worker::Reply{}).result;
  }

  const std::string key = sha256("job");

 private:
  TemporaryFolder folder_;
};

TEST(Hash, MatchesTheStandardsExample) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(decode_base64("YQ==") + decode_base64("YWI=") + decode_base64("YWJj"), "aababc");
}

TEST_F(Storage, AnEntryCutOrChangedAnywhereIsAMiss) {
  cache::Store store(root());
  store.put(key, "payload");
  const fs::path path = root() / key.substr(0, 2) / key.substr(2);
  const std::string whole = read_file(path);
  EXPECT_EQ(store.get(key), "payload");
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& damaged : {whole.substr(0, i), changed}) {
      write_file(path, damaged);
      ASSERT_FALSE(store.get(key).has_value()) << i;
    }
  }
}

TEST_F(Storage, AResultFollowsTheContentOfItsInputs) {
  write_file(root() / "project/kernel.py", "one");
  remember(1);
  write_file(root() / "project/kernel.py", "two");
  EXPECT_EQ(recall(), Json());
  remember(2);
  EXPECT_EQ(recall(), 2);
  write_file(root() / "project/kernel.py", "one");
  EXPECT_EQ(recall(), 1);

  write_file(root() / "copy/kernel.py", "two");
  EXPECT_EQ(recall("copy"), 2);
  write_file(root() / "copy/shadow.py", "");
  EXPECT_EQ(recall("copy"), Json());
}

TEST_F(Storage, AnEntryOfAnotherFormIsAMissAndIsReplaced) {
  write_file(root() / "project/kernel.py", "one");
  remember(1);
  cache::Store store(root() / "cache");
  const auto runs = store.get_message<std::vector<messages::cache::Run>>(key);
  const messages::cache::Run run = runs.value_or(std::vector<messages::cache::Run>{}).at(0);
  for (const std::string& entry : {key, run.inputs.at(0), run.result}) {
    for (const char* foreign : {"{}", "[{}]", "5", R"({"read": {}})", "not JSON"}) {
      store.put(entry, foreign);
      EXPECT_EQ(recall(), Json()) << foreign;
      remember(1);
      EXPECT_EQ(recall(), 1) << foreign;
    }
  }
}

TEST_F(Storage, NothingIsKeptOfAnInputThatChangesDuringTheRun) {
  Run run(root());
  std::this_thread::sleep_for(std::chrono::milliseconds(30));  // past a tick of the files' clock
  write_file(root() / "project/kernel.py", "edited");
  EXPECT_FALSE(run.results.add_input_set({.portable = {.read = {"kernel.py"}}}).has_value());
  EXPECT_TRUE(run.results.saw_changing_input());
}

TEST_F(Storage, ACacheThatCannotBeWrittenIsReportedAndIsNoError) {
  write_file(root() / "file", "");
  cache::Store store(root() / "file");
  store.put(key, "payload");
  EXPECT_NE(store.write_error(), "");
}

TEST_F(Storage, ARecordIsReadWholeOrNotAtAll) {
  const build::Records records(root(), "ops", "gnu");
  build::Record written{"key", {{"/a b", {"digest", "signature"}}}, {}, {"one\ntwo"}, 3};
  records.install({{"lib/x", "bytes"}}, written);
  const build::Record read = records.read().value_or(build::Record{});
  EXPECT_EQ(read.inputs.at("/a b").signature, "signature");
  EXPECT_EQ(read.outputs.at("lib/x").digest, written.outputs.at("lib/x").digest);
  EXPECT_EQ(read.warnings, Strings{"one\ntwo"});
  const fs::path path = records.work_folder() += ".record";
  const std::string whole = read_file(path);
  for (size_t size = 0; size < whole.size(); ++size) {
    write_file(path, whole.substr(0, size));
    ASSERT_FALSE(records.read().has_value()) << size;
  }
}

TEST_F(Storage, EachConfigurationHasItsOwnRecord) {
  const build::Records first(root(), "ops", "gnu");
  const build::Records second(root(), "ops", "llvm");
  build::Record gnu{"one"};
  build::Record llvm{"other"};
  first.install({{"lib/x", "by gcc"}, {"lib/only", ""}}, gnu);
  second.install({{"lib/x", "by clang"}}, llvm);
  EXPECT_EQ(first.read().value_or(llvm).key, "one");
  EXPECT_FALSE(gnu.is_current("one", root()));
  EXPECT_TRUE(llvm.is_current("other", root()));
  EXPECT_FALSE(fs::exists(root() / "lib/only"));
}

TEST_F(Storage, ASetOfFilesIsNotHalfWritten) {
  write_file(root() / "a", "old");
  write_file(root() / "b", "not a folder");
  EXPECT_THROW(write_files(root(), {{"a", "new"}, {"b/c", "new"}}), Error);
  EXPECT_EQ(read_file(root() / "a"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(root()), fs::directory_iterator()), 2);
}

TEST(Frames, ArriveInAnyPieces) {
  const Json message{{"text", "é\n"}};
  const std::string stream = worker::encode_frame(message) + worker::encode_frame(message);
  for (size_t cut = 0; cut <= stream.size(); ++cut) {
    worker::FrameReader reader;
    std::vector<Json> received;
    for (const std::string& piece : {stream.substr(0, cut), stream.substr(cut)}) {
      reader.feed(piece);
      while (const auto frame = reader.next()) received.push_back(*frame);
    }
    ASSERT_EQ(received, std::vector<Json>(2, message));
  }
}

TEST(Frames, AnOversizedOneIsRefusedAtItsLength) {
  worker::FrameReader reader;
  reader.feed("\xff\xff\xff\x7f");
  EXPECT_THROW(reader.next(), Error);
}

TEST(Frames, NeitherSideHandlesOneThatIsTooLargeOrTooDeep) {
  const std::string control_characters(worker::largest_frame_bytes / 6, '\1');  // six bytes each
  EXPECT_THROW(worker::encode_frame({{"text", control_characters}}), Error);
  const std::string text = R"({"a":)" + std::string(30000, '[') + std::string(30000, ']') + "}";
  const auto size = std::bit_cast<std::array<char, 4>>(static_cast<uint32_t>(text.size()));
  worker::FrameReader reader;
  reader.feed(std::string(size.begin(), size.end()) + text);
  EXPECT_THROW(reader.next(), Error);
}

TEST(Roots, MovePathsAndLeaveOtherTextAlone) {
  const cache::Roots here({"/a", "/a/env"});
  const cache::Roots there({"/b", "/c"});
  const Json others{"/ab", "$0/x", "$$", "$", "", 1};
  EXPECT_EQ(there.local(here.portable({{"/a/k.py", {"/a/env/m.py", "/a"}}, {"rest", others}})),
            Json({{"/b/k.py", {"/c/m.py", "/b"}}, {"rest", others}}));
}

TEST(Commands, SplitAsAShellWouldAndExpandNothing) {
  EXPECT_EQ(split_words(R"(ccache  g++ "-DA=b c" '$HOME' a\ b "")"),
            (Strings{"ccache", "g++", "-DA=b c", "$HOME", "a b", ""}));
}

}  // namespace precast::testing
