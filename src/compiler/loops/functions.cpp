#include "compiler/loops/functions.hpp"

#include <algorithm>
#include <array>

namespace precast::compiler {
namespace {

constexpr auto functions = std::to_array<Function>({
    {"add", 1, "{0} + {1}", "{0} + {1}"},
    {"sub", 1, "{0} - {1}", "{0} - {1}"},
    {"mul", 1, "{0} * {1}", "{0} * {1}"},
    {"and", 1, "{0} & {1}", "{0} & {1}"},
    {"or", 1, "{0} | {1}", "{0} | {1}"},
    {"xor", 1, "{0} ^ {1}", "{0} ^ {1}"},
    {"shl", 1, "{0} << {1}", "{0} << {1}"},
    {"shr", 1, "{0} >> {1}", "{0} >> {1}"},
    {"eq", 1, "{0} == {1}", "{0} == {1}", "", true},
    {"ne", 1, "{0} != {1}", "{0} != {1}", "", true},
    {"lt", 1, "{0} < {1}", "{0} < {1}", "", true},
    {"le", 1, "{0} <= {1}", "{0} <= {1}", "", true},
    {"gt", 1, "{0} > {1}", "{0} > {1}", "", true},
    {"ge", 1, "{0} >= {1}", "{0} >= {1}", "", true},
    // These two are for integers, and round toward zero.
    {"quotient", 4, "{0} // {1}", "T.truncdiv({0}, {1})"},
    {"rest", 4, "{0} % {1}", "T.truncmod({0}, {1})"},
    {"not", 1, "~{0}", "~{0}"},
    // Triton computes `-x` as `0 - x`, which has the wrong sign for a zero.
    {"neg", 1, "{0} * -1", "{0} * -1"},
    {"div", 4, "{0} / {1}", "{0} / {1}"},
    {"where", 1, "tl.where({0}, {1}, {2})", "T.if_then_else({0}, {1}, {2})"},
    {"max", 1, "tl.maximum({0}, {1}, propagate_nan=tl.PropagateNan.ALL)",
     "T.if_then_else(({0} > {1}) | ({0} != {0}), {0}, {1})"},
    {"min", 1, "tl.minimum({0}, {1}, propagate_nan=tl.PropagateNan.ALL)",
     "T.if_then_else(({0} < {1}) | ({0} != {0}), {0}, {1})"},
    {"relu", 1, "tl.where({0} < 0, 0, {0})", "T.if_then_else({0} < 0, 0, {0})"},
    {"silu", 6, "{0} * tl.sigmoid({0})", "{0} / (1 + T.exp(-{0}))"},
    {"mish", 10, "fast_mish({0})",
     "{0} * T.tanh(T.call_pure_extern('{type}', 'log1p', T.exp({0})))"},
    {"round_to_tf32", 1, "round_to_tf32({0})", ""},
    {"gelu", 12, "0.5 * {0} * (1 + tl.erf({0} * 0.7071067811865476))",
     "0.5 * {0} * (1 + T.erf({0} * 0.7071067811865476))"},
    {"gelu_tanh", 10,
     "{0} * tl.sigmoid({0} * (1.5957691216057308 + 0.07135481627260025 * {0} * {0}))",
     "{0} / (1 + T.exp(-{0} * (1.5957691216057308 + 0.07135481627260025 * {0} * {0})))"},
    {"abs", 1, "tl.abs({0})", "T.abs({0})"},
    {"floor", 1, "tl.floor({0})", "T.floor({0})"},
    {"ceil", 1, "tl.ceil({0})", "T.ceil({0})"},
    {"exp", 4, "tl.exp({0})", "T.exp({0})"},
    {"exp2", 4, "tl.exp2({0})", "T.exp2({0})"},
    {"log", 4, "tl.log({0})", "T.log({0})"},
    {"log2", 4, "tl.log2({0})", "T.log2({0})"},
    {"rsqrt", 4, "tl.rsqrt({0})", "T.rsqrt({0})"},
    {"sqrt", 4, "tl.sqrt({0})", "T.sqrt({0})"},
    {"sigmoid", 4, "tl.sigmoid({0})", "T.sigmoid({0})"},
    {"sin", 20, "tl.sin({0})", "T.sin({0})"},
    {"cos", 20, "tl.cos({0})", "T.cos({0})"},
    {"erf", 10, "tl.erf({0})", "T.erf({0})"},
    {"tanh", 10, "libdevice.tanh({0})", "T.tanh({0})", "2 * tl.sigmoid(2 * {0}) - 1"},
    {"log1p", 10, "libdevice.log1p({0})", "T.log1p({0})", "tl.log(1 + {0})"},
    {"expm1", 10, "libdevice.expm1({0})", "T.call_pure_extern('{type}', 'expm1', {0})",
     "tl.exp({0}) - 1"},
    {"fmod", 10, "libdevice.fmod({0}, {1})", "T.call_pure_extern('{type}', 'fmod', {0}, {1})",
     "{0} % {1}"},
    {"trunc", 1, "libdevice.trunc({0})", "T.trunc({0})",
     "tl.where({0} < 0, tl.ceil({0}), tl.floor({0}))"},
    {"rint", 1, "libdevice.rint({0})", "T.call_pure_extern('{type}', 'rint', {0})"},
    {"tan", 20, "libdevice.tan({0})", "T.call_pure_extern('{type}', 'tan', {0})"},
    {"atan", 20, "libdevice.atan({0})", "T.call_pure_extern('{type}', 'atan', {0})"},
    {"asin", 20, "libdevice.asin({0})", "T.call_pure_extern('{type}', 'asin', {0})"},
    {"acos", 20, "libdevice.acos({0})", "T.call_pure_extern('{type}', 'acos', {0})"},
    {"sinh", 20, "libdevice.sinh({0})", "T.call_pure_extern('{type}', 'sinh', {0})"},
    {"cosh", 20, "libdevice.cosh({0})", "T.call_pure_extern('{type}', 'cosh', {0})"},
    {"asinh", 20, "libdevice.asinh({0})", "T.call_pure_extern('{type}', 'asinh', {0})"},
    {"acosh", 20, "libdevice.acosh({0})", "T.call_pure_extern('{type}', 'acosh', {0})"},
    {"atanh", 20, "libdevice.atanh({0})", "T.call_pure_extern('{type}', 'atanh', {0})"},
    {"log10", 20, "libdevice.log10({0})", "T.call_pure_extern('{type}', 'log10', {0})"},
    {"erfc", 20, "libdevice.erfc({0})", "T.call_pure_extern('{type}', 'erfc', {0})"},
    {"erfcx", 20, "libdevice.erfcx({0})", "T.call_pure_extern('{type}', 'erfcx', {0})"},
    {"erfinv", 20, "libdevice.erfinv({0})", "T.call_pure_extern('{type}', 'erfinv', {0})"},
    {"lgamma", 20, "libdevice.lgamma({0})", "T.call_pure_extern('{type}', 'lgamma', {0})"},
    {"normcdfinv", 20, "libdevice.normcdfinv({0})",
     "T.call_pure_extern('{type}', 'normcdfinv', {0})"},
    {"j0", 20, "libdevice.j0({0})", "T.call_pure_extern('{type}', 'j0', {0})"},
    {"j1", 20, "libdevice.j1({0})", "T.call_pure_extern('{type}', 'j1', {0})"},
    {"y0", 20, "libdevice.y0({0})", "T.call_pure_extern('{type}', 'y0', {0})"},
    {"y1", 20, "libdevice.y1({0})", "T.call_pure_extern('{type}', 'y1', {0})"},
    {"cyl_bessel_i0", 20, "libdevice.cyl_bessel_i0({0})",
     "T.call_pure_extern('{type}', 'cyl_bessel_i0', {0})"},
    {"cyl_bessel_i1", 20, "libdevice.cyl_bessel_i1({0})",
     "T.call_pure_extern('{type}', 'cyl_bessel_i1', {0})"},
    {"pow", 20, "libdevice.pow({0}, {1})", "T.call_pure_extern('{type}', 'pow', {0}, {1})"},
    {"atan2", 20, "libdevice.atan2({0}, {1})", "T.call_pure_extern('{type}', 'atan2', {0}, {1})"},
    {"hypot", 20, "libdevice.hypot({0}, {1})", "T.call_pure_extern('{type}', 'hypot', {0}, {1})"},
    // From a seed, a position and the number of a stream.
    {"random_bits", 40, "random_bits({0}, {1}, {2})", ""},
});

}  // namespace

std::string_view Function::ascend_text() const {
  const bool is_portable = !triton.starts_with("libdevice.") && name != "random_bits";
  return is_portable ? triton : ascend;
}

const Function* find_function(std::string_view name) {
  const auto* found = std::ranges::find(functions, name, &Function::name);
  return found == functions.end() ? nullptr : found;
}

std::string_view text_for_halves(std::string_view name) {
  if (name == "gelu") return "{0} * rough_normal_cdf({0})";
  if (name == "gelu_tanh")
    return "{0} * rough_sigmoid({0} * (1.5957691216057308 + 0.07135481627260025 * {0} * {0}))";
  return name == "silu" ? "{0} * rough_sigmoid({0})" : "";
}

}  // namespace precast::compiler
