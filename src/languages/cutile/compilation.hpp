// Compiles a call of a cuTile kernel, and turns the binary into a launch.
//
// The calling convention is cuTile's own: a constant is left out, a tuple is passed item by item,
// and an array is its pointer, then its sizes, then its strides.
#pragma once

#include "languages/language.hpp"
#include "messages/cutile.hpp"

namespace precast::languages::cutile {

class TileKernel : public ConfiguredKernel {
 public:
  // The request's arguments are filled in for each call.
  TileKernel(messages::cutile::Compile request, Strings parameters, std::array<Expr, 3> grid,
             const Target& target)
      : request_(std::move(request)),
        parameters_(std::move(parameters)),
        grid_(std::move(grid)),
        target_(&target) {}

  [[nodiscard]] worker::Job compile_job(const Arguments& arguments) const override;
  [[nodiscard]] Lowered lower(const Compiled& compiled, const Arguments& arguments,
                              Variant& variant) const override;
  // cuTile assumes things about arrays, and nothing about scalars.
  void limit_hints(Arguments& arguments) const override;

 protected:
  [[nodiscard]] messages::cutile::Compile request_for(const Arguments& arguments) const;

 private:
  [[nodiscard]] std::string settings_of(const Arguments& arguments) const;

  messages::cutile::Compile request_;
  Strings parameters_;
  std::array<Expr, 3> grid_;
  const Target* target_;
};

}  // namespace precast::languages::cutile
