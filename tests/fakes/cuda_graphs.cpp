// Captures and graphs.
#include "cuda_state.hpp"

struct CUgraphExec_st : CUgraph_st {};

namespace fake {
namespace {

thread_local int captures_under_way = 0;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

bool is_capturing(CUstream stream) { return !is_special(stream) && stream->capture != nullptr; }

}  // namespace

void enqueue(CUstream stream, std::function<void()> work) {
  if (is_capturing(stream)) {
    CUgraph_st& graph = *stream->capture;
    graph.work.push_back(std::move(work));
    graph.parents.emplace_back();
    for (CUgraphNode node : graph.last)
      graph.parents.back().push_back(reinterpret_cast<uintptr_t>(node));
    graph.last = {reinterpret_cast<CUgraphNode>(graph.work.size())};
  } else {
    work();
  }
}

bool forbids_unsafe_calls() {
  return captures_under_way > 0 && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
}

}  // namespace fake

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, fake::capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status =
      fake::is_capturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  FAKE_MAY_FAIL(CUresult);
  if (fake::is_capturing(stream)) return CUDA_ERROR_ILLEGAL_STATE;
  stream->capture = new CUgraph_st;
  ++fake::captures_under_way;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = std::exchange(stream->capture, nullptr);
  --fake::captures_under_way;
  return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, size_t count,
                                           unsigned flags) {
  if (!fake::is_capturing(stream) || flags != CU_STREAM_SET_CAPTURE_DEPENDENCIES)
    return CUDA_ERROR_ILLEGAL_STATE;
  stream->capture->last.assign(nodes, nodes + count);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* /*id*/,
                                CUgraph* /*graph*/, const CUgraphNode** nodes, size_t* count) {
  if (!fake::is_capturing(stream)) return CUDA_ERROR_ILLEGAL_STATE;
  *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  *nodes = stream->capture->last.data();
  *count = stream->capture->last.size();
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  FAKE_MAY_FAIL(CUresult);
  *executable = new CUgraphExec_st{*graph};
  fake::record(
      {{"kind", "instantiate"}, {"nodes", graph->work.size()}, {"parents", graph->parents}});
  return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph,
                           CUgraphExecUpdateResultInfo* /*result*/) {
  if (executable->parents != graph->parents) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
  executable->work = graph->work;
  fake::record({{"kind", "update"}});
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  if (fake::is_capturing(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  fake::record({{"kind", "replay"}});
  for (const auto& work : executable->work) work();
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  delete executable;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}
