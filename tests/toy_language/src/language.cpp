// A toy language, which shows all that a new one needs on the C++ side.
#include "languages/language.hpp"

#include "binary/verify.hpp"
#include "messages/toy.hpp"

namespace precast::languages::toy {
namespace {

constexpr uint32_t threads = 128;

// Every kernel has these.
std::vector<ValueArgument> parameters() {
  return {{"x", {data_type("fp32"), true}, {}},
          {"y", {data_type("fp32"), true}, {}},
          {"value", {data_type("fp32")}, {}},
          {"n", {data_type("i32")}, {}}};
}

class ToyKernel : public ConfiguredKernel {
 public:
  ToyKernel(messages::toy::Compile request, const Target& target)
      : request_(std::move(request)), target_(&target) {}

  [[nodiscard]] worker::Job compile_job(const Arguments& /*arguments*/) const override {
    return {worker::make_request(request_, {"toy"})};
  }

  [[nodiscard]] Lowered lower(const Compiled& compiled, const Arguments& arguments,
                              Variant& /*variant*/) const override {
    binary::KernelFacts facts;
    Kernel kernel = load_kernel(compiled.answer.result<messages::Image>(), "toy", *target_, facts);
    kernel.block = {threads, 1, 1};
    const Expr blocks = Expr::make(expr::Op::cdiv, {arguments.at(3).value, Expr::integer(threads)});
    Launch launch{std::make_shared<Kernel>(std::move(kernel)),
                  {blocks, Expr::integer(1), Expr::integer(1)}};
    for (ValueArgument& parameter : parameters()) {
      parameter.value = converted(arguments.at(launch.arguments.size()).value, parameter.type);
      launch.arguments.emplace_back(std::move(parameter));
    }
    binary::verify_launch(launch, facts);
    return {.parts = {{std::move(launch)}}, .writes = {{&arguments.at(1), "y", "a store"}}};
  }

 private:
  messages::toy::Compile request_;
  const Target* target_;
};

class Toy : public Language {
 public:
  Toy() : Language("Toy", {.name = "toy"}) {}

  [[nodiscard]] std::vector<Configurations> configurations(const DeclaredKernel& kernel,
                                                           size_t case_index) const override {
    const messages::toy::Compile request{encode_reference(kernel.spec->source),
                                         encode_target(*kernel.target)};
    KernelCall call{std::make_shared<ToyKernel>(request, *kernel.target)};
    for (const ValueArgument& parameter : parameters())
      call.arguments.push_back(kernel.calls[case_index].arguments.at(parameter.name));
    return single_configuration(kernel, case_index, std::move(call));
  }

  [[nodiscard]] std::shared_ptr<const ConfiguredKernel> traced_kernel(
      const TracedCall& call) const override {
    const auto details = messages::decode<messages::toy::CallDetails>(call.step->details);
    return std::make_shared<ToyKernel>(
        messages::toy::Compile{call.request->source, call.request->target, details.operation},
        *call.target);
  }
};

}  // namespace
}  // namespace precast::languages::toy

namespace precast::languages {

const Language& toy_language() {
  static const toy::Toy language;
  return language;
}

}  // namespace precast::languages
