#include "languages/cuda/struct_probe.hpp"

#include <fmt/format.h>

#include <deque>

#include "binary/kernel_facts.hpp"
#include "languages/cuda/probe.hpp"

namespace precast::languages::cuda {
namespace {

using messages::cuda::Layout;
using messages::cuda::LayoutKind;
using messages::cuda::Shape;

// An aggregate takes one initialiser for each scalar in it, also in its bases, arrays and nested
// aggregates. So counting them finds a missing field, even one that would fit into padding.
constexpr std::string_view helpers = R"(
#include <cstddef>
#include <utility>
struct precast_missing {};
template <class T> struct precast_is { using type = T; };
template <int I, class First, class... Rest> struct precast_nth : precast_nth<I - 1, Rest...> {};
template <class First, class... Rest> struct precast_nth<0, First, Rest...> : precast_is<First> {};
template <int I, class... P> precast_nth<I, P...> precast_parameter(void (*)(P...));
template <std::size_t> struct precast_any {
  template <class T, std::enable_if_t<!std::is_aggregate_v<T> || std::is_empty_v<T>, int> = 0> operator T() const;
};
template <class T, std::size_t... I, class = decltype(T{precast_any<I>{}...})>
constexpr bool precast_takes(std::index_sequence<I...>, int) { return true; }
template <class T, class Indices> constexpr bool precast_takes(Indices, long) { return false; }
template <class T, std::size_t... I, class = decltype(T{precast_any<I>{}..., {}})>
constexpr bool precast_takes_more(std::index_sequence<I...>, int) { return true; }
template <class T, class Indices> constexpr bool precast_takes_more(Indices, long) { return false; }
template <class T, std::size_t Bytes, std::size_t Scalars> constexpr bool precast_is_whole() {
  if constexpr (std::is_empty_v<T> || Bytes == sizeof(T)) {
    return true;
  } else if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>) {
    return precast_takes<T>(std::make_index_sequence<Scalars>{}, 0) &&
           !precast_takes_more<T>(std::make_index_sequence<Scalars>{}, 0) &&
           !precast_takes<T>(std::make_index_sequence<Scalars + 1>{}, 0);
  } else {
    return false;
  }
}
template <class T> constexpr int precast_kind =
    std::is_same_v<T, precast_missing> ? 0 : std::is_array_v<T> ? 1 : std::is_class_v<T> || std::is_union_v<T> ? 2 : 3;
template <int... Numbers> __global__ void precast_layouts() {}
)";

// In the order of `precast_kind`.
constexpr std::array kinds{LayoutKind::missing, LayoutKind::array, LayoutKind::record,
                           LayoutKind::scalar};

constexpr std::string_view field_text = R"(
template <class T, class = void> struct precast_field{0} : precast_is<precast_missing> {{ static constexpr int offset = 0; }};
template <class T> struct precast_field{0}<T, std::enable_if_t<std::is_member_object_pointer_v<decltype(&T::{1})>>>
    : precast_is<decltype(T::{1})> {{ static constexpr int offset = offsetof(T, {1}); }};
)";

std::optional<size_t> position_of(const Shape& shape, const Declaration& declaration) {
  for (size_t i = 0; i < declaration.parameters.size(); ++i) {
    if (declaration.parameters[i].name == shape.name) return i;
  }
  return std::nullopt;
}

class ProbeWriter {
 public:
  // Returns the number of the node. Its type is `precast_type<number>` in the source.
  size_t add(const Shape& shape, const std::string& type, const std::string& offset) {
    const size_t node = count_++;
    const std::string name = fmt::format("precast_type{}", node);
    text += fmt::format("using {} = std::remove_cv_t<{}>;\n", name, type);
    numbers.push_back(
        fmt::format("precast_kind<{0}>, {1}, sizeof({0}), alignof({0}), "
                    "std::extent_v<{0}>, precast_code<{0}>, precast_whole{2}",
                    name, offset, node));
    std::string bytes = "0";
    std::string scalars = "0";
    for (size_t i = 0; i < shape.items.size(); ++i) {
      const size_t item = add_item(shape.items[i], name, i);
      bytes += fmt::format(" + sizeof(precast_type{})", item);
      scalars += fmt::format(" + precast_scalars{}", item);
    }
    text += fmt::format(
        "constexpr std::size_t precast_scalars{0} = "
        "std::is_aggregate_v<{1}> && !std::is_empty_v<{1}> ? {3} : 1;\n"
        "constexpr int precast_whole{0} = precast_is_whole<{1}, {2}, {3}>();\n",
        node, name, bytes, scalars);
    return node;
  }

  std::string text;
  Strings numbers;

 private:
  size_t add_item(const Shape& item, const std::string& parent, size_t index) {
    if (item.name.empty()) {
      const std::string element = fmt::format("std::remove_extent_t<{}>", parent);
      return add(item, element, fmt::format("{} * sizeof({})", index, element));
    }
    text += fmt::format(field_text, count_, item.name);
    const std::string field = fmt::format("precast_field{}<{}>", count_, parent);
    return add(item, field + "::type", field + "::offset");
  }

  size_t count_ = 0;
};

// The name may be too long to demangle. Each number is written as `Li123E`.
std::deque<uint32_t> numbers_in(const std::string& symbol) {
  std::deque<uint32_t> numbers;
  for (size_t at = symbol.find("Li"); at != std::string::npos; at = symbol.find("Li", at + 1))
    numbers.push_back(static_cast<uint32_t>(std::stoul(symbol.substr(at + 2, 12))));
  return numbers;
}

Layout read_layout(const Shape& shape, std::deque<uint32_t>& numbers) {
  const auto next = [&] {
    if (numbers.empty()) throw failure("nvcc did not say how its structs are laid out");
    const uint32_t number = numbers.front();
    numbers.pop_front();
    return number;
  };
  Layout layout{.kind = kinds.at(next()),
                .offset = next(),
                .bytes = next(),
                .alignment = next(),
                .length = next(),
                .value = decode_parameter(shape.name, static_cast<int>(next())),
                .is_whole = next() != 0,
                .items = {}};
  for (const Shape& item : shape.items) layout.items.push_back(read_layout(item, numbers));
  return layout;
}

}  // namespace

std::string struct_probe_source(const std::string& kernel, const Declaration& declaration,
                                const StructShapes& structs) {
  ProbeWriter writer;
  for (const Shape& shape : structs) {
    if (const std::optional<size_t> position = position_of(shape, declaration))
      writer.add(shape,
                 fmt::format("decltype(precast_parameter<{}>(&{}))::type", *position, kernel), "0");
  }
  if (writer.numbers.empty()) return "";
  return fmt::format("{}{}void* precast_uses_layouts = (void*)&precast_layouts<{}>;\n", helpers,
                     writer.text, join(writer.numbers, ",\n"));
}

std::vector<Layout> read_struct_probe(std::string_view cubin, const Declaration& declaration,
                                      const StructShapes& structs) {
  std::deque<uint32_t> numbers;
  for (const std::string& symbol : binary::functions_of_cubin(binary::Elf(cubin))) {
    if (symbol.starts_with("_Z15precast_layoutsI")) numbers = numbers_in(symbol);
  }
  std::vector<Layout> layouts;
  for (const Shape& shape : structs) {
    if (position_of(shape, declaration)) layouts.push_back(read_layout(shape, numbers));
  }
  return layouts;
}

}  // namespace precast::languages::cuda
