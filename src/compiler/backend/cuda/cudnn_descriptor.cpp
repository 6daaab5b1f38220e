#include "compiler/backend/cuda/cudnn_descriptor.h"

#include <algorithm>
#include <array>

namespace convoy::cuda {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::get);
  return handles;
}

std::string last_detail() {
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  return detail.front() == 0 ? "" : fmt::format(" ({})", detail.data());
}

// cuDNN numbers its statuses in categories of a thousand.
bool declines(cudnnStatus_t status) {
  const int category = status / 1000 * 1000;
  return (category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM) &&
         status != CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING &&
         status != CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE;
}

}  // namespace

CudnnError::CudnnError(cudnnStatus_t status, const char* call)
    : Error("{} failed: {}{}; CUDNN_LOGLEVEL_DBG=2 CUDNN_LOGDEST_DBG=stderr shows more", call,
            cudnnGetErrorString(status), last_detail()),
      status_(status) {}

bool CudnnError::is_refusal() const { return declines(status_); }

void check(cudnnStatus_t status, const char* call) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw CudnnError(status, call);
  }
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : node_(std::make_shared<Node>()) {
  check(cudnnBackendCreateDescriptor(type, &node_->descriptor), "cudnnBackendCreateDescriptor");
}

Descriptor& Descriptor::set_raw(Attribute name, cudnnBackendAttributeType_t type,
                                std::int64_t count, const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, count, values), "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::set_all(Attribute name, const std::vector<Descriptor>& values) {
  for (const Descriptor& value : values) {
    node_->needs.push_back(value.node_);
  }
  return set_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(values),
                 static_cast<const void*>(handles_of(values).data()));
}

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(get()), "cudnnBackendFinalize");
  return *this;
}

bool Descriptor::try_finalize() const {
  const cudnnStatus_t status = cudnnBackendFinalize(get());
  if (declines(status)) {
    return false;
  }
  check(status, "cudnnBackendFinalize");
  return true;
}

std::int64_t Descriptor::get_raw(Attribute name, cudnnBackendAttributeType_t type,
                                 std::int64_t most, void* values) const {
  std::int64_t count = 0;
  check(cudnnBackendGetAttribute(get(), name, type, most, &count, values),
        "cudnnBackendGetAttribute");
  return most == 0 ? count : std::min(count, most);
}

std::int64_t Descriptor::count_children(Attribute name) const {
  return get_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
}

std::vector<Descriptor> Descriptor::children(Attribute name, cudnnBackendDescriptorType_t type,
                                             std::int64_t most) const {
  std::vector<Descriptor> found;
  for (std::int64_t i = 0; i < most; ++i) {
    found.emplace_back(type).node_->needs.push_back(node_);
  }
  if (most > 0) {
    const std::int64_t count = get_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most,
                                       static_cast<void*>(handles_of(found).data()));
    found.erase(found.begin() + count, found.end());
  }
  return found;
}

}  // namespace convoy::cuda
