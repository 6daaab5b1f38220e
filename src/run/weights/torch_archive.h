// The two containers of torch.save: a pickle, and the storages that its tensors are views of.
#pragma once

#include "base/pickle.h"
#include "base/safetensors.h"

namespace convoy {

// A whole file that holds something else than weights which Convoy can read. The message is the
// reason and the remedy.
class NotWeights : public InputError {
 public:
  using InputError::InputError;
};

bool is_from_torch_save(ByteSpan file);

// Everything throws Damage or NotWeights. The file must outlive it.
class TorchArchive {
 public:
  explicit TorchArchive(ByteSpan file);

  const Pickle& pickle() const { return pickle_; }
  // Of any kind, even one that tensor() refuses.
  bool is_tensor(const Pickle::Node& node) const;
  // A contiguous copy. All of these together may be only a few times as large as the file.
  HostTensor tensor(const Pickle::Node& node, const std::string& name);

 private:
  Pickle open_zip(ByteSpan file);
  Pickle open_stream(ByteSpan file);

  std::size_t bytes_left_;
  std::map<std::string, Bytes> members_;
  std::map<std::string, ByteSpan> storages_;  // by key
  Pickle pickle_;
};

}  // namespace convoy
