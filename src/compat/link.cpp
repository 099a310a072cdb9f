#include "compat/link.hpp"

#include "compat/specialization.hpp"
#include "emit/c/code.hpp"

namespace precast::compat {
namespace {

using Family = std::vector<Specialization>;  // all of one name

Strings hint_tests(const Specialization& specialization, const Strings& names) {
  Strings tests;
  for (size_t i = 0; i < names.size(); ++i) {
    const Hint hint = specialization.parameters[i].hint;
    if (hint == Hint::one) tests.push_back(names[i] + " == 1");
    if (hint == Hint::multiple_of_16)
      tests.push_back(fmt::format("(uint64_t){} % 16 == 0", names[i]));
  }
  return tests;
}

std::string prototype_types(const Specialization& specialization) {
  return spelling_for(specialization).stream + ", " +
         join(map_to_strings(specialization.parameters,
                             [](const Parameter& p) { return p.type.name(); }),
              ", ");
}

class FamilyWriter {
 public:
  FamilyWriter(const Family& family, emit::CodeWriter& header, emit::CodeWriter& source)
      : family_(family),
        first_(family.front()),
        status_(spelling_for(first_).status),
        list_(parameter_list(first_, true)),
        names_(emit::c_parameter_names(first_.parameters)),
        header_(header),
        source_(source) {
    for (const std::string& name : names_) arguments_ += ", " + name;
  }

  void write() {
    Strings algorithms;
    Strings dispatchers;
    for (const Specialization& member : family_) {
      source_.line("{} {}({});", status_, member.general_function(), list_);
      source_.line("void load_{0}(void);\nvoid unload_{0}(void);", member.function);
    }
    for (const Specialization& member : family_) {
      if (contains(algorithms, member.algorithm)) continue;
      const std::string plain = first_.name + "_" + member.algorithm;
      dispatchers.push_back(
          is_identifier(plain) ? plain : fmt::format("{}_algo{}", first_.name, algorithms.size()));
      algorithms.push_back(member.algorithm);
      write_algorithm(dispatchers.back(), member.configuration);
    }

    define(fmt::format("{} {}({}, int algo_id)", status_, first_.name, list_));
    for (size_t id = 0; id < dispatchers.size(); ++id) {
      source_.line("if (algo_id == {}) return {}({});", id, dispatchers[id], arguments_);
    }
    source_.line("return ({})1; /* an invalid value */", status_);
    source_.close();
    define(fmt::format("{} {}_default({})", status_, first_.name, list_));
    source_.line("return {}({}, 0);", first_.name, arguments_);
    source_.close();
    define(fmt::format("int {}_get_num_algos(void)", first_.name));
    source_.line("return {};", dispatchers.size());
    source_.close();
    write_loaders(first_.name, dispatchers);
  }

 private:
  void define(const std::string& prototype) {
    header_.line("{};", prototype);
    source_.blank();
    source_.open("{}", prototype);
  }

  void write_loaders(const std::string& name, const Strings& parts) {
    for (const std::string_view verb : {"load", "unload"}) {
      define(fmt::format("void {}_{}(void)", verb, name));
      for (const std::string& part : parts) source_.line("{}_{}();", verb, part);
      source_.close();
    }
  }

  // The specialization with the most true hints is called. The last one needs no test, because each
  // has a general variant inside.
  void write_algorithm(const std::string& name, const std::string& configuration) {
    Family members;
    std::copy_if(
        family_.begin(), family_.end(), std::back_inserter(members),
        [&](const Specialization& member) { return member.configuration == configuration; });
    std::stable_sort(members.begin(), members.end(),
                     [&](const Specialization& a, const Specialization& b) {
                       return hint_tests(a, names_).size() > hint_tests(b, names_).size();
                     });
    define(fmt::format("{} {}({})", status_, name, list_));
    for (const Specialization& member : members) {
      const Strings tests = hint_tests(member, names_);
      const bool is_last = tests.empty() || &member == &members.back();
      source_.line("{}return {}({});", is_last ? "" : fmt::format("if ({}) ", join(tests, " && ")),
                   member.general_function(), arguments_);
      if (is_last) break;
    }
    source_.close();
    write_loaders(name, map_to_strings(
                            members, [](const Specialization& member) { return member.function; }));
  }

  const Family& family_;
  const Specialization& first_;
  std::string status_;
  std::string list_;
  Strings names_;
  std::string arguments_ = "stream";
  emit::CodeWriter& header_;
  emit::CodeWriter& source_;
};

void add_to_family(Specialization specialization, const std::string& header, Family& family) {
  if (!family.empty() && prototype_types(family.front()) != prototype_types(specialization)) {
    throw Error(ExitStatus::wrong_input,
                {{fmt::format("{} gives `{}` other types than an earlier header", header,
                              specialization.name),
                  {},
                  "one function cannot tell them apart; give each its own --out-name",
                  fmt::format("earlier: {}\nhere:    {}", prototype_types(family.front()),
                              prototype_types(specialization))}});
  }
  family.push_back(std::move(specialization));
}

}  // namespace

Linked link_headers(const std::vector<SourceFile>& headers) {
  std::map<std::string, Family> families;
  for (const SourceFile& header : headers) {
    for (Specialization& specialization : read_directives(header)) {
      Family& family = families[specialization.name];
      add_to_family(std::move(specialization), header.name, family);
    }
  }
  if (families.empty()) {
    throw wrong_input({}, "none of these headers was made by `precast compile`");
  }

  emit::CodeWriter declarations;
  emit::CodeWriter definitions;
  for (const auto& [name, family] : families)
    FamilyWriter(family, declarations, definitions).write();
  const Specialization& any = families.begin()->second.front();
  return {header_around(any, declarations.text() + "\n" + definitions.text()),
          header_around(any, declarations.text())};
}

Strings link_specializations(const std::vector<fs::path>& headers, const fs::path& out) {
  std::vector<SourceFile> files;
  for (const fs::path& path : headers) {
    std::optional<std::string> text = try_read_file(path);
    if (!text) throw wrong_input({}, "cannot read " + display_path(path));
    files.push_back({display_path(path), std::move(*text)});
  }
  const Linked linked = link_headers(files);
  const Strings paths{fs::path(out).replace_extension(".c"), fs::path(out).replace_extension(".h")};
  write_file(paths[0], linked.source);
  write_file(paths[1], linked.header);
  return paths;
}

}  // namespace precast::compat
