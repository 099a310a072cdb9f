// The C interface that a manifest declares. It depends only on the manifest, so a library that is
// built without kernels has the same header. The exception is a TileLang kernel, which may leave
// out its signature.
#pragma once

#include <vector>

#include "manifest/manifest.hpp"
#include "program/program.hpp"

namespace precast::manifest {

struct EntryPoint {
  const KernelSpec* kernel;  // one of these two is null
  const FunctionSpec* function;
  TypeChoice types;
  Program program;  // with no variants yet

  [[nodiscard]] const Text& table_name() const {
    return kernel != nullptr ? kernel->name : function->name;
  }
  [[nodiscard]] const std::vector<Example>& examples() const {
    return kernel != nullptr ? kernel->examples : function->examples;
  }
  [[nodiscard]] const TestSpec& test() const {
    return kernel != nullptr ? kernel->test : function->test;
  }
};

// Returns one entry point for each kernel or function and each choice of its types. Throws Error.
std::vector<EntryPoint> list_entry_points(const Manifest& manifest);

// Returns a scope with the device facts, the chosen types and the C parameters.
expr::Scope general_scope(const EntryPoint& entry);

// Returns a copy of the manifest that has only this entry point.
Manifest narrowed_to(const Manifest& manifest, const EntryPoint& entry);

// Removes every table but those of the wanted entry points and back ends. Throws Error for an
// unknown name.
void keep_entry_points(Manifest& manifest, const Strings& wanted);

// Declares the parameters again, after the kernel's signature has been inferred. Throws Error.
void redeclare(EntryPoint& entry, const KernelSpec& completed);

}  // namespace precast::manifest
