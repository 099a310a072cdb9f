#include "generate/template_choice.hpp"

namespace precast::generate {

std::vector<TemplatesBySite> templates_to_measure(const std::vector<compiler::Launch>& launches) {
  std::vector<TemplatesBySite> solutions;
  for (const compiler::Launch& launch : launches) {
    solutions.resize(std::max(solutions.size(), launch.candidates.size()));
    for (size_t i = 0; i < launch.candidates.size(); ++i)
      solutions[i][launch.site] = launch.candidates[i];
  }
  return solutions;
}

TemplatesBySite fastest_templates(const std::vector<compiler::Launch>& launches,
                                  const messages::generate::LaunchTimes& times) {
  // A later candidate must be faster by more than the noise of a measurement.
  constexpr double least_gain = 1.02;
  TemplatesBySite fastest;
  for (size_t position = 0; position < launches.size(); ++position) {
    const compiler::Launch& launch = launches[position];
    double best = std::numeric_limits<double>::infinity();
    for (size_t i = 0; i < launch.candidates.size(); ++i) {
      const double time = times.microseconds.at(i).at(position).value_or(best);
      if (time * least_gain >= best) continue;
      best = time;
      fastest[launch.site] = launch.candidates[i];
    }
  }
  return fastest;
}

}  // namespace precast::generate
