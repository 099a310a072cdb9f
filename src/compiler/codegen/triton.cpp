#include <fmt/format.h>

#include "base/match.hpp"
#include "compiler/codegen/kernels.hpp"
#include "compiler/codegen/triton_loops.hpp"

namespace precast::compiler {
namespace {

void write_body(Source& source, const Library& library) {
  switch (source.tiled().nest.kind) {
    case Nest::Kind::pointwise: return write_pointwise(source);
    case Nest::Kind::reduction: return write_reduction(source);
    case Nest::Kind::scan: return write_scan(source);
    case Nest::Kind::table: return write_table(source);
    case Nest::Kind::matmul:
    case Nest::Kind::convolution:
    case Nest::Kind::attention:
    case Nest::Kind::sort: return write_from_library(source, library);
    case Nest::Kind::opaque: break;
  }
  throw std::logic_error("an opaque nest has no loops to write");
}

std::string declaration_of(const messages::templates::Parameter& parameter) {
  return match(
      parameter, [](const messages::templates::PointerParameter& each) { return each.name; },
      [](const messages::templates::DescriptorParameter& each) { return each.name; },
      // Triton's JIT passes a float as fp32, unless it is told otherwise.
      [](const messages::templates::NumberParameter& each) {
        return each.type == "fp64" ? each.name + ": tl.float64" : each.name;
      });
}

// By default, NVIDIA's maths functions take a subnormal number for 0. That matters for these, and
// not for the exponentials, which it makes faster.
bool needs_subnormals(const Value* value) {
  static const Strings names =
      split("floor ceil fmod log log2 log10 sqrt rsqrt pow atan2 hypot lgamma", ' ');
  return value->kind == Value::Kind::call && contains(names, value->function);
}

}  // namespace

std::string declarations_of(const std::vector<messages::templates::Parameter>& parameters) {
  return join(map_to_strings(parameters, declaration_of), ", ");
}

std::string persistent_grid(const Index& tiles, const Graph& graph) {
  return expr::Expr::make(expr::Op::min, {tiles.formula(), graph.processors.formula()}).text();
}

Kernel write_triton(Source& source, const Library& library) {
  library.reserve_helpers(source);
  const Tiled& tiled = source.tiled();
  write_body(source, library);
  const Index programs = tiled.program_count();
  Kernel kernel{.text = {},
                .parameters = source.parameters(),
                .grid = tiled.is_persistent ? persistent_grid(programs, source.graph())
                                            : programs.formula().text(),
                .options = {},
                .uses_dot = tiled.nest.is_product()};
  kernel.text =
      fmt::format("{}@triton.jit\ndef {}({}{}):\n{}", source.comments(), name_placeholder,
                  tiled.is_part ? "tile, " : "", declarations_of(kernel.parameters), source.body());
  if (is_ascend(source.target())) return kernel;
  if (tiled.warps > 0) kernel.options["num_warps"] = int64_t{tiled.warps};
  if (tiled.stages > 0) kernel.options["num_stages"] = int64_t{tiled.stages};
  if (tiled.most_registers > 0) kernel.options["maxnreg"] = int64_t{tiled.most_registers};
  if (tiled.starts_early) kernel.options["launch_pdl"] = true;
  if (source.target().has_tf32 && std::ranges::any_of(tiled.nest.values(), needs_subnormals))
    kernel.options["enable_reflect_ftz"] = false;
  return kernel;
}

}  // namespace precast::compiler
