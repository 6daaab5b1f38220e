// Listens to NVTX as a profiler does, and puts the ranges in the trace.
#include <nvtx3/nvToolsExt.h>

#include "tests/cuda_host/stand_in/stand_in.h"

namespace {

int push(const char* name) {
  convoy::stand_in::trace(std::string("range ") + name);
  return 0;
}

int pop() {
  convoy::stand_in::trace("end of range");
  return 0;
}

}  // namespace

extern "C" int listen_to_nvtx(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}

// NVTX calls what this weak symbol of its own points to, on first use.
[[maybe_unused]] const bool kListening =
    (InitializeInjectionNvtx2_fnptr = listen_to_nvtx) != nullptr;
