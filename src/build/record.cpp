#include "build/record.hpp"

#include <fmt/format.h>

#include <set>

#include "base/hash.hpp"
#include "base/paths.hpp"
#include "base/stage.hpp"

namespace precast::build {
namespace {

constexpr std::string_view record_format = "precast build record 2";

// Fields end in a zero byte, which no path holds. JSON would cost as much as the `stat` calls.
class FieldReader {
 public:
  explicit FieldReader(std::string_view text) : rest_(text) {}

  std::string next() {
    const size_t end = std::min(rest_.find('\0'), rest_.size());
    std::string field(rest_.substr(0, end));
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
    return field;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

void add_fields(std::string& text, std::initializer_list<std::string_view> fields) {
  for (const std::string_view field : fields) text.append(field).push_back('\0');
}

std::string escape_for_make(const std::string& path) {
  return replace_all(replace_all(replace_all(path, "$", "$$"), " ", "\\ "), "#", "\\#");
}

std::optional<Record> read_record(const fs::path& path) {
  const std::string text = try_read_file(path).value_or("");
  FieldReader fields(text);
  if (fields.next() != record_format) return std::nullopt;
  if (const std::string digest = fields.next(); digest != sha256(fields.rest()))
    return std::nullopt;

  Record record{fields.next()};
  record.variant_count = std::stoul(fields.next());
  record.configuration = fields.next();
  while (!fields.rest().empty()) {
    const std::string kind = fields.next();
    const std::string subject = fields.next();
    if (kind == "warning") {
      record.warnings.push_back(subject);
    } else {
      (kind == "input" ? record.inputs : record.outputs)[subject] = {fields.next(), fields.next()};
    }
  }
  return record;
}

std::string record_text(const Record& record) {
  std::string body;
  add_fields(body, {record.key, std::to_string(record.variant_count), record.configuration});
  for (const std::string& warning : record.warnings) add_fields(body, {"warning", warning});
  for (const auto& [kind, files] :
       {std::pair{"input", &record.inputs}, {"output", &record.outputs}}) {
    for (const auto& [name, file] : *files)
      add_fields(body, {kind, name, file.digest, file.signature});
  }
  std::string text;
  add_fields(text, {record_format, sha256(body)});
  return text + body;
}

}  // namespace

bool Record::is_current(const std::string& wanted_key, const fs::path& folder) const {
  const auto is_same_input = [](const auto& entry) {
    return cache::Fingerprints::is_unchanged(entry.first, entry.second);
  };
  const auto is_same_output = [&](const auto& entry) {
    return cache::Fingerprints::is_unchanged(folder / entry.first, entry.second);
  };
  return key == wanted_key && std::all_of(inputs.begin(), inputs.end(), is_same_input) &&
         std::all_of(outputs.begin(), outputs.end(), is_same_output);
}

Records::Records(const fs::path& out, const std::string& library, const Json& configuration)
    : out_(out),
      library_(library),
      path_(out / ".precast" /
            fmt::format("{}.{}.record", library, sha256(to_text(configuration)).substr(0, 12))) {}

std::optional<Record> Records::read() const {
  settle_stage(out_, stage_folder());
  return read_record(path_);
}

void Records::install(const std::map<std::string, std::string>& files, Record& record) const {
  const FileDescriptor lock = lock_folder(path_.parent_path());
  const Stage stage(out_, stage_folder());
  std::set<std::string> changing;
  for (const auto& [path, bytes] : files) {
    if (try_read_file(out_ / path) == bytes) continue;
    stage.write(path, bytes);
    changing.insert(path);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(path_.parent_path())) {
    if (!entry.path().filename().string().starts_with(library_ + ".")) continue;
    const Record earlier = read_record(entry.path()).value_or(Record{});
    for (const auto& [path, file] : earlier.outputs) {
      // Only what a build wrote, and nobody has edited since.
      if (!files.contains(path) && stays_inside(path) &&
          cache::Fingerprints::is_unchanged(out_ / path, file)) {
        changing.insert(path);
      }
    }
  }
  stage.publish({changing.begin(), changing.end()});

  for (const auto& [path, bytes] : files)
    record.outputs[path] = cache::fingerprint_of_output(out_ / path, bytes);
  write_file(path_, record_text(record), stage_folder());
}

Strings paths_to_watch(const Strings& input_keys, const fs::path& project) {
  std::set<std::string> watched;
  std::error_code ignored;
  // Make and Ninja resolve `..` as text.
  const auto watch = [&](const fs::path& path) {
    watched.insert(contains(path, "..") ? fs::canonical(path, ignored) : path);
  };
  const std::function<void(const fs::path&, int)> watch_links = [&](const fs::path& whole,
                                                                    int depth) {
    constexpr int most_links = 40;
    for (fs::path path = whole;
         path.has_relative_path() && !starts_in(project.native(), path.native());
         path = path.parent_path()) {
      if (depth == most_links || !fs::is_symlink(path, ignored)) continue;
      watch(path.parent_path());
      watch_links(path.parent_path() / fs::read_symlink(path, ignored), depth + 1);
    }
  };
  for (const std::string& key : input_keys) {
    const auto [aspect, name] = cache::Input::from_key(key);
    if (aspect == cache::Aspect::variable) continue;
    fs::path path = name;
    const bool is_by_time = aspect == cache::Aspect::listing ||
                            (aspect != cache::Aspect::link && fs::is_regular_file(path, ignored));
    if (!is_by_time) path = path.parent_path();
    while (path.has_relative_path() && !fs::exists(path, ignored)) path = path.parent_path();
    watch(path);
    if (starts_in(name, project.native())) watch_links(name, 0);
  }
  watched.erase("");
  return {watched.begin(), watched.end()};
}

std::string depfile_text(const std::string& target, const Strings& inputs) {
  std::string text = escape_for_make(target) + ":";
  for (const std::string& input : inputs) text += " \\\n  " + escape_for_make(input);
  return text + "\n";
}

}  // namespace precast::build
