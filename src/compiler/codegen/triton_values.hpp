// Writes a nest's values and stores as Triton statements, each where it is first needed.
#pragma once

#include "compiler/codegen/source.hpp"

namespace precast::compiler {

// A set of roles, with one bit for each.
using Roles = unsigned;

constexpr Roles bit_of(Role role) { return 1U << static_cast<unsigned>(role); }

// As `tl.float32`.
std::string triton_type(const DataType* type);

class TritonValues {
 public:
  // The result of a reduction, a scan or a product varies along `combined`.
  TritonValues(Source& source, Roles combined) : source_(source), combined_(combined) {}

  // Names the variable that holds the positions along a role's axis. `dimension` is the one of the
  // tile along which it varies; a scalar has none. `mask` is empty if no lane is past the end.
  struct Lanes {
    std::string variable{};
    std::optional<size_t> dimension{};
    std::string mask{};
    int64_t step = 1;  // the tile has only every so many positions of the block
  };
  void bind(Role role, Lanes lanes);
  // From here on, each load and store that varies with this guard is masked by it.
  void set_domain(const Value* guard) { state_.domain = guard; }
  // Sets the cache policy for the accesses to a reduction's terms.
  void set_eviction(std::string policy) { state_.eviction = std::move(policy); }
  void set_rank(size_t rank) { rank_ = rank; }
  // Forgets, when `work` returns, what it has bound and computed. It is for the body of a loop.
  void in_scope(const std::function<void()>& work);

  // Returns a copy that has forgotten what varies along the role.
  TritonValues without_role(Role role);

  void define(const Value* value, std::string text) { state_.values[value] = std::move(text); }
  [[nodiscard]] bool is_defined(const Value* value) const { return state_.values.contains(value); }
  // For a reduction that varies less than the others. Call it before anything uses that result.
  void set_roles(const Value* value, Roles roles) { roles_[value] = roles; }
  Roles roles_of(const Value* value);
  Roles roles_of(const Store& store);

  // Returns an expression whose result is a Triton tensor, which may be a scalar.
  std::string tensor(const Value* value);
  // Returns a tile that spans these roles, with `filler` in the lanes past the end of `masked`.
  std::string filled(const Value* value, Roles roles, Roles masked, const std::string& filler);
  // Computes now whatever the value uses that does not vary along `role`.
  void hoist(const Value* value, Role role);
  // Computes all the values first, because one store may overwrite what another reads.
  void store(const std::vector<const Store*>& stores);
  std::string shape(Roles roles);
  std::string atom(const Atom& atom);

 private:
  Roles roles_of(const Index& index);
  [[nodiscard]] std::string eviction_option(Roles roles) const;
  std::optional<size_t> hidden_dimension(const Index& index);
  [[nodiscard]] bool has_64_bits(const Atom& atom) const;
  [[nodiscard]] std::string converted(const std::string& text, Roles roles,
                                      const DataType* type) const;
  [[nodiscard]] Roles in_tile(Roles roles) const;
  std::string spread(const std::string& text, Roles own, Roles wanted);
  std::string mask(Roles roles, const Value* guard, const Value* domain);
  Strings terms(const Index& index);
  std::string index(const Index& index);
  std::string address(size_t storage, const DataType* type, const Index& index, Roles roles);
  std::optional<std::string> load_for_groups(const Value& value);
  std::string load(const Value& value, Roles roles, const std::string& other);
  std::string number(const Value& value);
  std::string position(const Value& value, const DataType* type);
  std::string cast(const Value& value);
  std::string call(const Value& value);
  std::string pattern_of(const Value& value);

  struct State {
    std::array<Lanes, role_count> lanes{};
    std::map<const Value*, std::string> values{};
    std::map<const Atom*, std::string> atoms{};
    const Value* domain = nullptr;
    std::string eviction{};
  };

  Source& source_;
  Roles combined_;
  size_t rank_ = 2;
  State state_;
  std::map<const Value*, Roles> roles_;
};

}  // namespace precast::compiler
