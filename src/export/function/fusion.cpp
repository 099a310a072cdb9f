#include "export/function/fusion.hpp"

#include "fusion/passes.hpp"

namespace precast::exporter::function {
void expand_tiles(const FunctionCase& /*function_case*/, Path& /*path*/,
                  worker::JobRunner& /*runner*/) {}  // TEMPORARY

}  // namespace precast::exporter::function
