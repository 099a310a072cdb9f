// After a method of a model has failed its test, finds the first of its modules that differs.
#pragma once

#include "check/entry_test.hpp"

namespace precast::check {

// A copy of the project with only the tested method, at the sizes of that case. In place of its
// results, the method returns a sample of each module's result. Testing it names the module.
build::Project with_probes(const build::Project& project, const EntryTest& test,
                           size_t failed_case);

// The case to look into, if the test is of a method whose modules can be compared.
std::optional<size_t> case_with_wrong_values(const EntryTest& test);

// Says in a few words what the test of such a copy has found.
std::string verdict_on_modules(const std::vector<messages::check::CaseResult>& results);

}  // namespace precast::check
