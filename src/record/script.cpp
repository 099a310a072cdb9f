#include "record/script.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "base/installation.hpp"
#include "base/match.hpp"
#include "base/process.hpp"
#include "base/signals.hpp"

namespace precast::record {
namespace {

namespace events = messages::record;

int run_until_interrupted(const Command& command) {
  Process process(command, STDERR_FILENO);
  try {
    return process.wait();
  } catch (const Interrupted& interruption) {
    if (interruption.number != SIGINT) throw;
    forget_interruption();
    return 0;
  }
}

void make_files_relative(Call& call, const fs::path& project) {
  for (NamedValue& argument : call.arguments) {
    messages::Reference* reference = nullptr;
    if (auto* container = std::get_if<Container>(&argument.value); container != nullptr) {
      reference = container->python_class ? &*container->python_class : nullptr;
    } else if (auto* plain = std::get_if<messages::ConstantArgument>(&argument.value)) {
      auto* object = std::get_if<messages::PythonObject>(&plain->constant);
      reference = object != nullptr ? &object->reference : nullptr;
    }
    if (reference != nullptr && !reference->file.empty())
      reference->file = fs::proximate(reference->file, project);
  }
}

void take(events::Event event, const fs::path& project, Recording& recording) {
  match(
      event,
      [&](events::Called& called) {
        make_files_relative(called.call, project);
        recording.functions.at(called.called).calls.push_back(std::move(called.call));
      },
      [&](const events::Found& found) {
        recording.functions.at(found.found).is_found = true;
        recording.functions.at(found.found).import_folder = found.import_folder;
      },
      [&](const events::NotWatched& lost) {
        recording.functions.at(lost.not_watched).problem = lost.problem;
      },
      [&](const events::Notice& notice) {
        recording.notices.push_back(
            {.message = notice.notice, .hint = notice.hint, .is_warning = true});
      },
      [&](const events::RanOnGpu& ran) { recording.gpu = ran.gpu; });
}

}  // namespace

Recording run_script(const Strings& command, const events::Watch& watch, const fs::path& project) {
  if (!find_program(command.front())) {
    throw wrong_input({}, fmt::format("there is no program `{}`", command.front()),
                      "after `--`, give the whole command, such as `python script.py`");
  }
  const fs::path settings = fs::path(watch.folder) / "watch.json";
  write_file(settings, to_text(messages::encode(watch)));
  // A link has no colon in its path, which PYTHONPATH could not hold.
  const fs::path startup = fs::path(watch.folder) / "startup";
  fs::create_directory_symlink(resource_folder("python") / "precast/record/startup", startup);
  const std::string inherited = environment_variable("PYTHONPATH");
  const std::string path = startup.string() + (inherited.empty() ? "" : ":" + inherited);

  Recording recording{std::vector<Watched>(watch.functions.size())};
  recording.status =
      run_until_interrupted({command, {}, {{"PYTHONPATH", path}, {"PRECAST_WATCH", settings}}});
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(watch.folder)) {
    if (entry.path().extension() == ".events") files.insert(entry.path());
  }
  for (const fs::path& file : files) {
    const std::string text = read_file(file);
    // A process that was killed may have left a part of its last line.
    for (const std::string& line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
      if (!line.empty())
        take(messages::decode<events::Event>(parse_or_discard(line)), project, recording);
    }
  }
  return recording;
}

}  // namespace precast::record
