#include "cli/options.hpp"

namespace precast::cli {

void add_generating_command(CLI::App& app, Arguments& in) {
  generate::Options& options = in.generate;
  CLI::App* command = add_worker_options(
      app.add_subcommand("generate", "Write a ModelNew of pure kernels for a PyTorch Model"),
      in.context);
  command->add_option("tasks", in.tasks, "Files in KernelBench's form")->required();
  command->add_option("-o,--out", in.folder, "The file to write; for several tasks, a folder");
  command->add_option("-t,--target", options.target, "A GPU, or ascend910b")->capture_default_str();
  add_device_option(*command, options.device,
                    "Where to verify. The default is the GPU, if there is one");
  command->add_option("--tile-backend", options.backend)
      ->check(CLI::IsMember({"triton", "tilelang"}))
      ->capture_default_str();
  command
      ->add_option("--precision", options.precision, "tf32 lets fp32 products round their inputs")
      ->check(CLI::IsMember({"full", "tf32"}))
      ->capture_default_str();
  command->add_option("--templates", options.templates, "A file that registers more")
      ->allow_extra_args(false);
  command->add_flag("--dump-ir", options.dumps_ir, "Show the operations after each pass");

  generate::ModelOptions& model = options.model;
  command->add_option("--model-url", model.url,
                      "An OpenAI-compatible server, whose key is PRECAST_MODEL_KEY");
  command->add_option("--model", model.name, "The model's name on that server")
      ->needs("--model-url");
  command
      ->add_option("--model-command", model.command,
                   "A program that reads a prompt, and prints a reply")
      ->excludes("--model-url");
  command
      ->add_flag("--no-verify", options.skips_verifying,
                 "Write the solution from templates without running it")
      ->excludes("--model-url", "--model-command");
  command
      ->add_flag("--tune", options.tunes,
                 "Time each kernel's templates on this machine's GPU, and write the fastest")
      ->excludes("--model-url", "--model-command");
  command->add_option("--model-timeout", model.seconds, "Seconds for one reply")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command->add_option("--max-tokens", model.most_tokens, "Of one reply")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command->add_option("--rounds", model.rounds, "The most tries")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command->add_option("--sketch", model.sketch, "A file with a design to follow");
  CLI::Option* previous = command->add_option("--previous", model.previous, "A solution to change");
  previous->needs(
      command->add_option("--request", model.request, "The change to make")->needs(previous));
  command->add_flag("--print-prompt", options.prints_prompt, "Show the first prompt, and stop");
  command->callback(
      [&] { in.status = run_generate(in.context, in.tasks, in.folder, in.generate); });
}

}  // namespace precast::cli
