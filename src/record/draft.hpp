// A `[function]` table as `precast record` would write it, before it is merged into a manifest.
#pragma once

#include "record/calls.hpp"
#include "record/sizes.hpp"

namespace precast::record {

// An entry of `signature`, `weights` or `returns`.
struct Entry {
  std::string name;
  std::string type;
  bool is_tensor = true;
  Strings sizes{};
  Strings strides{};  // empty if it is dense
  bool is_mutable = false;
  bool is_optional = false;
  bool is_unaligned = false;
  bool is_on_host = false;
};

struct Result {
  std::optional<Entry> output{};     // missing if the value is not a new tensor
  std::vector<size_t> axis_order{};  // from the innermost, if the output is not row-major
  // The input that it always was, or was a view of.
  std::string input{};
  bool is_whole_input = false;
};

// Keys, and their values as TOML.
using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Draft {
  std::string python;
  std::vector<Entry> inputs{};
  std::vector<Entry> weights{};
  std::vector<Result> results{};
  std::vector<Dimension> dimensions{};
  std::string requirement{};
  Pairs constants{};
  Strings none{};
  Pairs classes{};
  Pairs init{};
  bool fuses = false;
  Strings examples{};  // each as TOML
  std::string saved_inputs{};
  Strings guesses{};

  // Those that the entries name. A formula from the tracer may have taken another's place.
  [[nodiscard]] std::vector<const Dimension*> used_dimensions() const;
  // The keys of the table, without its header.
  [[nodiscard]] std::string text() const;
};

// Returns the constant as a manifest writes it, or nothing if a manifest cannot hold it.
std::optional<std::string> constant_as_toml(const messages::Constant& constant);

}  // namespace precast::record
