#include "compiler/backend/cpu/onednn.h"

#include <array>
#include <dnnl.hpp>

#include <fmt/format.h>
#include "kernels/cpu/kernels.h"

namespace convoy {

struct OneDnn::Library {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
};

namespace {

using Library = OneDnn::Library;
using Format = dnnl::memory::format_tag;
using Description = dnnl::memory::desc;

// Each instruction set's bits include those of the ones that it extends.
bool allows(dnnl::cpu_isa isa) {
  const auto bits = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

dnnl::memory::data_type type_of(const Tensor& tensor) {
  return tensor.type == DType::bf16 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32;
}

// KRSC is NHWC to oneDNN, whose dimensions are always in N, C, H, W order.
Description describe(const Tensor& tensor, Format format) {
  const Shape& shape = tensor.shape;
  return {{shape.n, shape.c, shape.h, shape.w}, type_of(tensor), format};
}

Description describe_filter(const ConvProblem& problem, bool plain) {
  const Shape& w = problem.w.shape;
  const int groups = problem.groups();
  if (groups == 1) {
    return describe(problem.w, plain ? Format::nhwc : Format::any);
  }
  return {{groups, w.n / groups, w.c, w.h, w.w},
          type_of(problem.w),
          plain ? Format::gohwi : Format::any};
}

dnnl::primitive_attr with_our_scratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

// oneDNN picks the filter's layout: given KRSC it would fall back on its reference code.
dnnl::primitive_desc describe_convolution(const ConvProblem& problem, const dnnl::engine& engine) {
  using Forward = dnnl::convolution_forward::primitive_desc;
  using Dgrad = dnnl::convolution_backward_data::primitive_desc;
  using Wgrad = dnnl::convolution_backward_weights::primitive_desc;
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  constexpr auto kTraining = dnnl::prop_kind::forward_training;
  const Description x = describe(problem.x, Format::nhwc);
  const Description w = describe_filter(problem, false);
  ConvProblem as_forward = problem;  // a weight gradient may have another type
  as_forward.w.type = problem.x.type;
  const Description filter = describe_filter(as_forward, false);
  const Description y = describe(problem.y, Format::nhwc);
  const auto& [rows, columns] = problem.geometry.window;
  const dnnl::memory::dims stride = {rows.stride, columns.stride};
  const dnnl::memory::dims gaps = {rows.dilation - 1, columns.dilation - 1};
  const dnnl::memory::dims pad = {rows.before, columns.before};
  const dnnl::primitive_attr attributes = with_our_scratch();
#if DNNL_VERSION_MAJOR >= 3
  const Forward forward(engine, kTraining, kDirect, x, filter, y, stride, gaps, pad, pad,
                        attributes);
  if (problem.pass == ConvPass::dgrad) {
    return Dgrad(engine, kDirect, x, w, y, stride, gaps, pad, pad, forward, attributes);
  }
  if (problem.pass == ConvPass::wgrad) {
    return Wgrad(engine, kDirect, x, w, y, stride, gaps, pad, pad, forward, attributes);
  }
#else
  const Forward forward({kTraining, kDirect, x, filter, y, stride, gaps, pad, pad}, attributes,
                        engine);
  if (problem.pass == ConvPass::dgrad) {
    return Dgrad({kDirect, x, w, y, stride, gaps, pad, pad}, attributes, engine, forward);
  }
  if (problem.pass == ConvPass::wgrad) {
    return Wgrad({kDirect, x, w, y, stride, gaps, pad, pad}, attributes, engine, forward);
  }
#endif
  return static_cast<const dnnl::primitive_desc&>(forward);
}

// A primitive whose memory objects exist already, so that running it only sets their addresses.
template <std::size_t Count>
class Call {
 public:
  Call(const dnnl::primitive_desc_base& description, const std::array<int, Count>& arguments,
       std::shared_ptr<Library> library)
      : library_(std::move(library)), primitive_(description.get()) {
    for (std::size_t i = 0; i <= Count; ++i) {
      const int argument = i < Count ? arguments[i] : DNNL_ARG_SCRATCHPAD;
      memories_[i] = {description.query_md(dnnl::query::exec_arg_md, argument), library_->engine,
                      DNNL_MEMORY_NONE};
      arguments_[i] = {argument, memories_[i].get()};
    }
  }

  std::size_t scratch_bytes() const { return memories_.back().get_desc().get_size(); }

  // The last address is the scratch memory's.
  void run(const std::array<void*, Count + 1>& addresses) const {
    for (std::size_t i = 0; i <= Count; ++i) {
      memories_[i].set_data_handle(addresses[i]);
    }
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), library_->stream.get(),
                                                   Count + 1, arguments_.data()),
                            "oneDNN could not run a convolution");
    library_->stream.wait();
  }

 private:
  std::shared_ptr<Library> library_;
  dnnl::primitive primitive_;
  std::array<dnnl::memory, Count + 1> memories_;
  std::array<dnnl_exec_arg_t, Count + 1> arguments_{};
};

// What oneDNN calls x, w and y in each pass.
std::array<int, 3> argument_names(ConvPass pass) {
  return {pass == ConvPass::dgrad ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC,
          pass == ConvPass::wgrad ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS,
          pass == ConvPass::forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST};
}

// Scratch holds the repacked filter, then dgrad's result if it is to be added, then oneDNN's own.
Kernel prepare_direct(const ConvProblem& problem, const std::shared_ptr<Library>& library) {
  const dnnl::engine& engine = library->engine;
  const dnnl::primitive_desc description = describe_convolution(problem, engine);
  const std::array<int, 3> names = argument_names(problem.pass);
  const Call convolve(description, names, library);

  const bool wgrad = problem.pass == ConvPass::wgrad;
  const Description plain = describe_filter(problem, true);
  const Description packed = description.query_md(dnnl::query::exec_arg_md, names[1]);
  const Call repack(dnnl::reorder::primitive_desc(engine, wgrad ? packed : plain, engine,
                                                  wgrad ? plain : packed, with_our_scratch()),
                    std::array{DNNL_ARG_FROM, DNNL_ARG_TO}, library);

  const std::size_t term_offset = round_up(packed.get_size(), kAlignment);
  const std::size_t own_offset =
      term_offset + (problem.accumulate ? round_up(problem.x.bytes(), kAlignment) : 0);
  const auto run = [=](const Launch& launch) {
    void* filter = launch.scratch;
    void* own = launch.scratch + own_offset;
    void* term = launch.scratch + term_offset;
    if (!wgrad) {
      repack.run({launch.at(problem.w), filter, own});
    }
    convolve.run(
        {problem.accumulate ? term : launch.at(problem.x), filter, launch.at(problem.y), own});
    if (wgrad) {
      repack.run({filter, launch.at(problem.w), own});
    }
    if (problem.accumulate) {
      Tensor dx = problem.x;
      dx.data = launch.at(dx);
      kernels::cpu::accumulate(dx, term);
    }
  };
  return {run, own_offset + std::max(convolve.scratch_bytes(), repack.scratch_bytes()),
          description.impl_info_str()};
}

}  // namespace

OneDnn::OneDnn() : library_(std::make_shared<Library>()) {}

std::string OneDnn::version() {
  const dnnl_version_t& own = *dnnl_version();
  return fmt::format("{}.{}.{}", own.major, own.minor, own.patch);
}

bool OneDnn::has_avx512() { return allows(dnnl::cpu_isa::avx512_core); }

bool OneDnn::has_avx2() { return allows(dnnl::cpu_isa::avx2); }

bool OneDnn::has_bf16() { return allows(dnnl::cpu_isa::avx512_core_bf16); }

bool OneDnn::has_amx() { return allows(dnnl::cpu_isa::avx512_core_amx); }

unsigned OneDnn::isa_level() { return static_cast<unsigned>(dnnl::get_effective_cpu_isa()); }

Kernel OneDnn::prepare(const ConvProblem& problem) const {
  return prepare_direct(problem, library_);
}

std::optional<Kernel> OneDnn::prepare_for_amx(const ConvProblem& problem) const {
  if (problem.x.type != DType::bf16 || !has_amx() || problem.w.shape.c == 1 ||
      problem.prologue.present) {
    return std::nullopt;
  }
  try {
    Kernel kernel = prepare_direct(problem, library_);
    if (kernel.implementation.find("amx") != std::string::npos) {
      return kernel;
    }
  } catch (const dnnl::error& error) {
    if (error.status != dnnl_unimplemented) {
      throw;
    }
  }
  return std::nullopt;
}

}  // namespace convoy
