#include "compiler/codegen/triton_values.hpp"

#include <fmt/format.h>

#include <cmath>

#include "compiler/codegen/triton_threads.hpp"
#include "compiler/loops/functions.hpp"
#include "compiler/schedule/access.hpp"

namespace precast::compiler {
namespace {

using Kind = Value::Kind;

bool is_negative_zero(const expr::Expr& number) {
  return number.is(0.0) && std::signbit(std::get<double>(number.value()));
}

// Returns the value as a Python literal, if Triton gives that literal the right value beside a
// tensor of the same type.
std::optional<std::string> bare_literal(const Value* value) {
  if (value->kind == Kind::index) {
    const std::optional<int64_t> constant = value->index.constant();
    if (constant && std::in_range<int32_t>(*constant)) return std::to_string(*constant);
  }
  if (value->kind != Kind::number || !value->number.is_literal() || is_negative_zero(value->number))
    return std::nullopt;
  std::string text = literal_text(value->number, value->type);
  if (value->type == data_type("i32")) return text;
  if (value->type != data_type("fp32")) return std::nullopt;
  // Triton makes an fp64 of a literal that is not a normal fp32.
  const double number =
      std::get<double>(expr::Expr::make(expr::Op::to_float, {value->number}).value());
  const bool fits = number == 0 || !std::isfinite(number) ||
                    (std::abs(number) >= std::numeric_limits<float>::min() &&
                     std::abs(number) <= std::numeric_limits<float>::max());
  return fits ? std::optional(text) : std::nullopt;
}

// Returns the literal for `other=`, if the value is a guarded load with that literal outside.
std::optional<std::string> load_filler(const Value* value) {
  if (value->kind != Kind::call || value->function != "where") return std::nullopt;
  const Value* load = value->operands[1];
  if (load->kind != Kind::load || load->operands != Values{value->operands[0]}) return std::nullopt;
  const Value* other = value->operands[2];
  if (other->kind == Kind::cast && other->operands[0]->type == register_type(other->type))
    other = other->operands[0];
  if (other->kind == Kind::number && other->number.is(int64_t{0})) return "0.0";
  return bare_literal(other);
}

}  // namespace

std::string triton_type(const DataType* type) {
  if (type->kind == DataType::Kind::boolean) return "tl.int1";
  if (type->name == "bf16") return "tl.bfloat16";
  if (type->name.starts_with("fp")) return fmt::format("tl.float{}", type->name.substr(2));
  return fmt::format("tl.{}int{}", type->name[0] == 'u' ? "u" : "", 8 * type->bytes);
}

void TritonValues::bind(Role role, Lanes lanes) {
  state_.lanes.at(static_cast<size_t>(role)) = std::move(lanes);
}

void TritonValues::in_scope(const std::function<void()>& work) {
  State outer = state_;
  work();
  state_ = std::move(outer);
}

TritonValues TritonValues::without_role(Role role) {
  TritonValues copy = *this;
  std::erase_if(copy.state_.values,
                [&](const auto& each) { return (roles_of(each.first) & bit_of(role)) != 0; });
  std::erase_if(copy.state_.atoms, [&](const auto& each) {
    return (roles_of(each.first->index()) & bit_of(role)) != 0;
  });
  return copy;
}

Roles TritonValues::roles_of(const Index& index) {
  Roles roles = 0;
  index.for_each_atom([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::loop) roles |= bit_of(static_cast<Role>(atom.axis));
    if (atom.kind == Atom::Kind::bounded) roles |= roles_of(atom.value);
  });
  return roles;
}

Roles TritonValues::roles_of(const Value* value) {
  if (value == nullptr) return 0;
  if (const auto known = roles_.find(value); known != roles_.end()) return known->second;
  if (value->kind == Kind::combine) return combined_;
  Roles roles = roles_of(value->index);
  for (const Value* operand : value->operands) roles |= roles_of(operand);
  return roles_[value] = roles;
}

Roles TritonValues::roles_of(const Store& store) {
  return roles_of(store.index) | roles_of(store.value) | roles_of(store.guard);
}

std::string TritonValues::eviction_option(Roles roles) const {
  constexpr Roles whole = bit_of(Role::row) | bit_of(Role::reduced);
  return state_.eviction.empty() || (roles & whole) != whole
             ? ""
             : fmt::format(", eviction_policy='{}'", state_.eviction);
}

Roles TritonValues::in_tile(Roles roles) const {
  for (size_t role = 0; role < role_count; ++role) {
    if (!state_.lanes.at(role).dimension) roles &= ~bit_of(static_cast<Role>(role));
  }
  return roles;
}

std::string TritonValues::shape(Roles roles) {
  Strings extents(rank_, "1");
  for (size_t role = 0; role < role_count; ++role) {
    if ((in_tile(roles) & bit_of(static_cast<Role>(role))) != 0) {
      extents.at(state_.lanes.at(role).dimension.value_or(0)) =
          std::to_string(source_.tiled().blocks.at(role) / state_.lanes.at(role).step);
    }
  }
  return "(" + join(extents, ", ") + (rank_ == 1 ? ",)" : ")");
}

std::string TritonValues::spread(const std::string& text, Roles own, Roles wanted) {
  const bool is_scalar = in_tile(own) == 0 && in_tile(wanted) != 0;
  if (!is_scalar && shape(own) == shape(own | wanted)) return text;
  return fmt::format("tl.broadcast_to({}, {})", text, shape(own | wanted));
}

std::string TritonValues::mask(Roles roles, const Value* guard, const Value* domain) {
  Strings parts;
  for (size_t role = 0; role < role_count; ++role) {
    const std::string& own = state_.lanes.at(role).mask;
    if ((roles & bit_of(static_cast<Role>(role))) != 0 && !own.empty()) parts.push_back(own);
  }
  if ((roles & roles_of(domain)) != 0) parts.push_back(tensor(domain));
  if (guard != nullptr) parts.push_back(tensor(guard));
  return parts.size() == 1 ? parts[0] : join(map_to_strings(parts, as_operand), " & ");
}

std::string TritonValues::atom(const Atom& atom) {
  if (atom.kind == Atom::Kind::loop) return state_.lanes.at(atom.axis).variable;
  if (const auto known = state_.atoms.find(&atom); known != state_.atoms.end())
    return known->second;
  std::string text;
  if (atom.kind != Atom::Kind::bounded) {
    text = as_operand(index(atom.operand));
    text += (atom.kind == Atom::Kind::quotient ? " // " : " % ") + source_.size(atom.extent);
  } else if (atom.value->kind == Kind::index) {
    text = position(*atom.value, nullptr);
  } else {
    text = as_operand(tensor(atom.value)) + (atom.extent.is_wide() ? "" : ".to(tl.int32)");
  }
  return state_.atoms[&atom] = is_identifier(text) ? text : source_.let("index", text);
}

bool TritonValues::has_64_bits(const Atom& atom) const {
  if (atom.kind == Atom::Kind::loop) {
    return source_.tiled().has_wide_loops &&
           (state_.lanes.at(atom.axis).dimension || atom.axis == static_cast<size_t>(Role::batch));
  }
  return (atom.kind == Atom::Kind::bounded ? atom.extent : atom.operand).is_wide() &&
         (atom.value == nullptr || atom.value->kind != Kind::index || atom.value->index.is_wide());
}

// A scalar may be a plain number, because Triton makes a constant of an argument that is 1.
std::string TritonValues::converted(const std::string& text, Roles roles,
                                    const DataType* type) const {
  if (in_tile(roles) == 0) return fmt::format("tl.cast({}, {})", text, triton_type(type));
  return fmt::format("{}.to({})", as_operand(text), triton_type(type));
}

// Returns the terms that vary, from the largest stride to the smallest.
Strings TritonValues::terms(const Index& index) {
  auto strides = index.strides();
  std::ranges::stable_sort(strides, std::greater(),
                           [](const auto& each) { return each.second.typical(); });
  Strings texts;
  for (const auto& [term, stride] : strides) {
    Strings factors = map_to_strings(term.atoms, [&](const Atom* each) { return atom(*each); });
    const bool is_negative = stride.range().high < 0;
    const Index factor = is_negative ? stride * -1 : stride;
    // The first term makes the whole sum 64 bits wide, and a later one needs that only for itself.
    if ((texts.empty() ? index : Index::of(term) * stride).is_wide() &&
        !has_64_bits(*term.atoms[0]))
      factors[0] = converted(factors[0], roles_of(term.atoms[0]->index()), data_type("i64"));
    if (factor != 1) factors.push_back(source_.size(factor));
    texts.push_back((is_negative ? "-" : "") + join(factors, " * "));
  }
  return texts;
}

std::string TritonValues::index(const Index& index) {
  Strings texts = terms(index);
  if (index.offset() != 0 || texts.empty()) {
    const bool goes_first = !texts.empty() && texts[0].starts_with('-');
    texts.insert(goes_first ? texts.begin() : texts.end(), source_.size(index.offset()));
  }
  return replace_all(join(texts, " + "), "+ -", "- ");
}

// Returns the dimension of the tile along which the index moves least, if Triton cannot see that.
std::optional<size_t> TritonValues::hidden_dimension(const Index& index) {
  if (rank_ != 2 || is_ascend(source_.target())) return std::nullopt;
  std::map<size_t, int64_t> steps;  // by dimension
  for (size_t axis = 0; axis < role_count; ++axis) {
    const Lanes& lanes = state_.lanes.at(axis);
    const auto role = static_cast<Role>(axis);
    if (!lanes.dimension || (roles_of(index) & bit_of(role)) == 0 ||
        source_.tiled().block(role) == lanes.step)
      continue;
    if (lanes.step == 1 && is_visibly_contiguous(index, role)) return std::nullopt;
    steps[*lanes.dimension] = step_along(index, axis);
  }
  if (steps.size() != 2) return std::nullopt;
  // Where neighbouring rows read the same element, a load gains nothing from another layout than
  // that of the stores. Triton 3.6 fails on some kernels that have both.
  if (steps[0] == 0 && source_.tiled().nest.kind == Nest::Kind::pointwise) return 1;
  return steps[0] < steps[1] ? 0 : 1;
}

std::string TritonValues::address(size_t storage, const DataType* type, const Index& index,
                                  Roles roles) {
  std::string text = source_.pointer(storage);
  if (type != source_.graph().storages[storage].type) {
    const DataType* element = type == data_type("i1") ? data_type("i8") : type;
    text += fmt::format(".to(tl.pointer_type({}))", triton_type(element));
  }
  Strings texts = terms(index);
  if (const std::string offset = source_.offset(index); !offset.empty()) texts.push_back(offset);
  // The terms are added first, because Triton cannot subtract from a pointer.
  const std::string sum = replace_all(join(texts, " + "), "+ -", "- ");
  if (const std::optional<size_t> dimension = hidden_dimension(index))
    text += " + " + with_threads_along(sum, *dimension);
  else if (!sum.empty())
    text += " + " + (texts.size() > 1 || sum.starts_with('-') ? "(" + sum + ")" : sum);
  return spread(text, roles_of(index), roles);
}

// Triton would load the element again for each position of its group.
std::optional<std::string> TritonValues::load_for_groups(const Value& value) {
  const Tiled& tiled = source_.tiled();
  const Index position = tiled.nest.variable(static_cast<size_t>(Role::reduced));
  const int64_t block = tiled.block(Role::reduced);
  if (tiled.nest.kind != Nest::Kind::reduction || tiled.is_looped || tiled.has_rows_last ||
      tiled.form == form::shared_row || tiled.has_wide_loops || is_ascend(source_.target()) ||
      !inputs_of(value).empty())
    return std::nullopt;
  for (const auto& [term, stride] : value.index.strides()) {
    const Atom& group = *term.atoms[0];
    const int64_t length = group.extent.constant().value_or(1);
    if (term.atoms.size() != 1 || group.kind != Atom::Kind::quotient || group.operand != position ||
        length < 8 || block % length != 0 ||
        (roles_of(value.index - group.index() * stride) & bit_of(Role::reduced)) != 0)
      continue;
    // A thread has up to 16 neighbouring terms. It loads their group's element for itself, so that
    // threads exchange nothing.
    const int64_t run = std::min<int64_t>(length, 16);
    std::string loaded;
    in_scope([&] {
      const std::string first =
          source_.let("first", fmt::format("{} * tl.arange(0, {})[None, :]", run, block / run));
      const std::string mask = first + " < " + source_.size(tiled.size(Role::reduced));
      bind(Role::reduced, {first, 1, tiled.has_tail(Role::reduced) ? mask : "", run});
      state_.atoms[&group] = source_.let("group", fmt::format("{} // {}", first, length));
      loaded = load(value, 0, "");
    });
    const int64_t rows = (roles_of(&value) & bit_of(Role::row)) != 0 ? tiled.block(Role::row) : 1;
    return fmt::format("{}[:, :, None].broadcast_to({}, {}, {}).reshape({}, {})", loaded, rows,
                       block / run, run, rows, block);
  }
  return std::nullopt;
}

std::string TritonValues::load(const Value& value, Roles roles, const std::string& other) {
  // An index that has no checked part is inside its storage, even outside the domain.
  const Value* domain = values_in(value.index).empty() ? nullptr : state_.domain;
  roles |= roles_of(&value);
  if ((roles & roles_of(domain)) != 0) roles |= roles_of(domain);
  std::string text = "tl.load(" + address(value.storage, value.type, value.index, roles);
  const std::string active =
      mask(roles, value.operands.empty() ? nullptr : value.operands[0], domain);
  if (!active.empty()) text += ", mask=" + active + (other.empty() ? "" : ", other=" + other);
  text += eviction_option(roles);
  const bool is_punned_bool =
      value.type == data_type("i1") && source_.graph().storages[value.storage].type != value.type;
  return text + (is_punned_bool ? ") != 0" : ")");
}

std::string TritonValues::number(const Value& value) {
  const std::string type = triton_type(value.type);
  // Triton makes a constant of an argument that is 1, so a parameter may be a plain number too.
  if (!value.number.is_literal()) {
    const bool is_real = value.number.type() == expr::Type::real;
    const DataType* passed = data_type(!is_real                          ? "i64"
                                       : value.type == data_type("fp32") ? "fp32"
                                                                         : "fp64");
    return fmt::format("tl.cast({}, {})", source_.scalar(value.number, passed), type);
  }
  if (is_negative_zero(value.number) && value.type->kind == DataType::Kind::floating)
    return fmt::format("tl.full((), 0.0, {}) * -1", type);
  return fmt::format("tl.full((), {}, {})", literal_text(value.number, value.type), type);
}

// An index is computed in 32 bits where the kernel allows. A null type leaves it so.
std::string TritonValues::position(const Value& value, const DataType* type) {
  const std::string text = index(value.index);
  if (value.index.is_size()) {
    const char* function =
        value.index.constant() && type == value.type ? "tl.full((), " : "tl.cast(";
    return function + text + ", " + triton_type(type != nullptr ? type : value.type) + ")";
  }
  const bool has_type = type == nullptr || (type == value.type && value.index.is_wide());
  return has_type ? text : converted(text, roles_of(&value), type);
}

std::string TritonValues::cast(const Value& value) {
  const Value* operand = value.operands[0];
  if (value.kind == Kind::cast && value.type != data_type("i1") && operand->kind == Kind::index)
    return position(*operand, value.type);
  const std::string text = as_operand(tensor(operand));
  if (value.kind == Kind::cast && value.type == data_type("i1")) return text + " != 0";
  return fmt::format("{}.to({}{})", text, triton_type(value.type),
                     value.kind == Kind::bitcast ? ", bitcast=True" : "");
}

std::string TritonValues::pattern_of(const Value& value) {
  if (value.node != no_node) {
    const Node& node = source_.graph().nodes[value.node];
    if (node.name() == value.function && !node.candidates.front().expression.empty())
      return node.candidates.front().expression;
    if (node.name() == value.function && register_type(node.result.type) != node.result.type &&
        !is_ascend(source_.target()) && !text_for_halves(value.function).empty())
      return std::string(text_for_halves(value.function));
  }
  const Function& function = *find_function(value.function);
  if (is_ascend(source_.target())) return std::string(function.ascend_text());
  // On a GPU, Triton's `/` and `tl.sqrt` are approximate for fp32.
  if (value.type == data_type("fp32") && value.function == "div") return "tl.div_rn({0}, {1})";
  if (value.type == data_type("fp32") && value.function == "sqrt") return "tl.sqrt_rn({0})";
  if (value.type->kind != DataType::Kind::floating && value.function == "neg") return "0 - {0}";
  return std::string(function.triton);
}

std::string TritonValues::call(const Value& value) {
  if (const std::optional<std::string> other = load_filler(&value))
    return load(*value.operands[1], 0, *other);
  const std::string pattern = pattern_of(value);
  const size_t first = value.function == "where" ? 1 : 0;
  const Values data(value.operands.begin() + static_cast<ptrdiff_t>(first), value.operands.end());
  const bool allows_literals =
      !std::ranges::all_of(data, [](const Value* v) { return bare_literal(v).has_value(); }) &&
      pattern.find("libdevice.") == std::string::npos && value.function != "random_bits";
  const bool compares_indices =
      find_function(value.function)->gives_bool &&
      std::ranges::all_of(data, [](const Value* each) { return each->kind == Kind::index; }) &&
      roles_of(&value) != 0;
  Strings texts;
  for (const Value* operand : value.operands) {
    const std::optional<std::string> literal = bare_literal(operand);
    if (compares_indices) {
      texts.push_back(index(operand->index));
    } else {
      texts.push_back(literal && allows_literals ? *literal : tensor(operand));
    }
  }
  return fill_in(pattern, texts, triton_type(value.operands.back()->type));
}

std::string TritonValues::tensor(const Value* value) {
  if (const auto known = state_.values.find(value); known != state_.values.end())
    return known->second;
  std::string text;
  switch (value->kind) {
    case Kind::number: return number(*value);
    case Kind::index: return position(*value, value->type);
    case Kind::cast:
    case Kind::bitcast: return cast(*value);
    case Kind::load: {
      const std::optional<std::string> grouped = load_for_groups(*value);
      text = grouped ? *grouped : load(*value, 0, "");
      break;
    }
    case Kind::call:
      text = call(*value);
      // One end of a range check needs no name of its own.
      if (value->node == no_node && find_function(value->function)->gives_bool) return text;
      break;
    case Kind::combine: throw std::logic_error("a result is used before it is computed");
  }
  return state_.values[value] = source_.let(source_.stem_of(*value), text);
}

std::string TritonValues::filled(const Value* value, Roles roles, Roles masked,
                                 const std::string& filler) {
  const bool is_zero = filler == "0";
  if (is_zero && !is_defined(value) && (value->kind == Kind::load || load_filler(value) == "0.0"))
    return load(value->kind == Kind::load ? *value : *value->operands[1], roles, "0.0");
  const std::string text = tensor(value);
  const std::string active = mask(masked, nullptr, state_.domain);
  if (active.empty()) return spread(text, roles_of(value), roles);
  const std::string other = is_zero && value->type != register_type(value->type)
                                ? fmt::format("tl.zeros_like({})", text)
                                : filler;
  Roles varies = roles_of(value);
  for (size_t role = 0; role < role_count; ++role) {
    if (!state_.lanes.at(role).mask.empty()) varies |= masked & bit_of(static_cast<Role>(role));
  }
  return spread(fmt::format("tl.where({}, {}, {})", active, text, other), varies, roles);
}

void TritonValues::hoist(const Value* value, Role role) {
  std::set<const Value*> seen{nullptr};
  const std::function<void(const Value*)> visit = [&](const Value* each) {
    if (!seen.insert(each).second || is_defined(each)) return;
    if ((roles_of(each) & bit_of(role)) == 0 &&
        (each->kind == Kind::load || each->kind == Kind::call)) {
      tensor(each);
      return;
    }
    for (const Value* input : inputs_of(*each)) visit(input);
  };
  visit(value);
}

void TritonValues::store(const std::vector<const Store*>& stores) {
  const Nest& nest = source_.tiled().nest;
  Strings lines;
  bool overwrites = false;
  for (const Store* store : stores) {
    const bool is_atomic = !store->update.empty() && store->update != "store";
    Roles roles = roles_of(*store);
    if (nest.kind == Nest::Kind::pointwise) roles |= bit_of(Role::row) | bit_of(Role::column);
    if (nest.is_product()) roles |= combined_;
    const std::string value = tensor(store->value);
    std::string text =
        fmt::format("tl.{}({}, {}", is_atomic ? "atomic_" + store->update : "store",
                    address(store->storage, store->value->type, store->index, roles), value);
    if (const std::string active = mask(roles, store->guard, state_.domain); !active.empty())
      text += ", mask=" + active;
    if (!is_atomic) text += eviction_option(roles);
    lines.push_back(text + (is_atomic && !is_ascend(source_.target()) ? ", sem='relaxed')" : ")"));
    for (const Value* each : nest.values())
      overwrites |= each->kind == Kind::load && each->storage == store->storage;
  }
  // Several threads may load one element, and all must have done so before one overwrites it.
  if (overwrites && !is_ascend(source_.target())) source_.line("tl.debug_barrier()");
  for (const std::string& line : lines) source_.line(line);
}

}  // namespace precast::compiler
