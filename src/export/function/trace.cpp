#include "export/function/trace.hpp"

#include <fmt/format.h>

namespace precast::frontend::function {
namespace {

using expr::Op;

class TraceReader {
 public:
  TraceReader(const Subject& subject, const Json& answer) : subject_(subject), answer_(answer) {}

  Trace read() {
    for (const Json& storage : answer_.at("storages")) add_storage(storage);
    for (const Json& step : answer_.at("steps")) {
      const std::string kind = step.at("kind");
      if (kind == "fill") {
        trace_.steps.emplace_back(Fill{address(step.at("target")), subject_.read(step.at("count")),
                                       step.at("element_bytes"), step.at("pattern")});
      } else if (kind == "copy") {
        trace_.steps.emplace_back(Copy{address(step.at("target")), address(step.at("source")),
                                       subject_.read(step.at("bytes"))});
      } else if (kind == "tilelang") {
        TracedProgram program{{}, &step};
        for (const Json& value : step.at("values"))
          program.values.push_back(value.is_object() ? address(value) : subject_.read(value));
        trace_.steps.emplace_back(std::move(program));
      } else {
        trace_.steps.emplace_back(launch(step));
      }
    }
    return std::move(trace_);
  }

 private:
  void add_storage(const Json& storage) {
    if (storage.contains("parameter")) {
      bases_.push_back(subject_.scope().at(storage["parameter"]));
      if (storage.contains("alignment")) {
        trace_.assumptions.push_back(
            Expr::make(Op::aligned, {bases_.back(), Expr::integer(storage["alignment"])}));
      }
      return;
    }
    const Expr bytes = subject_.read(storage.at("bytes"));
    for (const expr::Variable& variable : expr::variables_in(bytes)) {
      const Parameter* parameter = subject_.program().find_parameter(variable.name);
      if (parameter == nullptr || parameter->is_dimension ||
          find_named(subject_.spec().extents, variable.name) != nullptr) {
        continue;
      }
      throw wrong_input(
          subject_.locate(storage),
          fmt::format(
              "function `{}`: this allocation depends on `{}`, so its workspace has no bound",
              subject_.spec().name.value, variable.name),
          "give that integer a range in `dims`, or make it a dimension");
    }
    trace_.temporaries.push_back({fmt::format("temporary.{}", trace_.temporaries.size()), bytes});
    bases_.push_back(trace_.temporaries.back().address());
  }

  [[nodiscard]] Expr address(const Json& pointer) const {
    return Expr::make(Op::add,
                      {bases_.at(pointer.at("storage")), subject_.read(pointer.at("offset"))});
  }

  [[nodiscard]] Exprs read_all(const Json& texts) const {
    Exprs all;
    for (const Json& text : texts) all.push_back(subject_.read(text));
    return all;
  }

  [[nodiscard]] CallArgument actual(const Json& argument, const Location& location) const {
    if (argument.contains("constant"))
      return {.location = location, .constant = argument["constant"]};
    if (argument.contains("items")) {
      CallArgument tuple{
          .kind = CallArgument::Kind::tuple, .location = location, .fields = argument.at("fields")};
      for (const Json& item : argument["items"]) tuple.items.push_back(actual(item, location));
      return tuple;
    }
    const bool is_pointer = argument.contains("storage");
    CallArgument value{
        .kind = CallArgument::Kind::value,
        .location = location,
        .value = is_pointer ? address(argument) : subject_.read(argument.at("number")),
        .type = {data_type(argument.at("type").get<std::string>()), is_pointer}};
    if ((is_pointer || value.type.element->is_integer()) && !argument.value("is_opaque", false)) {
      value.hint = Hint::multiple_of_16;
    }
    if (const Parameter* parameter =
            is_pointer ? subject_.program().find_parameter(expr::base_of(value.value).name)
                       : nullptr) {
      value.type.is_const = parameter->type.is_const;
      value.hint = parameter->hint;
    }
    if (argument.contains("shape")) {
      value.kind = CallArgument::Kind::descriptor;
      value.shape = read_all(argument["shape"]);
      value.strides = read_all(argument.at("strides"));
      value.block = argument.at("block").get<std::vector<int64_t>>();
      value.pads_with_nan = argument.at("pads_with_nan");
      value.swizzle_bytes = argument.at("swizzle_bytes");
    }
    return value;
  }

  // A location holds the text of its file, so the launches of one file share it.
  Location locate(const Json& step) {
    const auto [first, is_new] = first_locations_.try_emplace(step.value("file", ""));
    if (is_new) first->second = subject_.locate(step);
    if (is_new || first->second.file == subject_.locate(Json::object()).file) return first->second;
    return Location::at_line(first->second.file, step.value("line", size_t{1}),
                             step.value("column", size_t{0}));
  }

  [[nodiscard]] TracedLaunch launch(const Json& step) {
    TracedLaunch traced{{}, triton::read_parameters(step.at("parameters")), &step};
    const Location location = locate(step);
    for (const Json& argument : step.at("arguments"))
      traced.draft.arguments.push_back(actual(argument, location));
    traced.draft.options = step.at("options").get<std::map<std::string, Json>>();
    const Exprs grid = read_all(step.at("grid"));
    std::copy(grid.begin(), grid.end(), traced.draft.grid.begin());
    return traced;
  }

  const Subject& subject_;
  const Json& answer_;
  Trace trace_;
  Exprs bases_;                                      // by storage
  std::map<std::string, Location> first_locations_;  // by file
};

}  // namespace

Trace read_trace(const Subject& subject, const Path& path) {
  return TraceReader(subject, *path.trace).read();
}

}  // namespace precast::frontend::function
