#include "compiler/backend/cuda/matmuls.h"

#include <fmt/ranges.h>

#include <limits>

#include "compiler/backend/cuda/libraries.h"
#include "compiler/backend/cuda/matmul_testbed.h"
#include "compiler/backend/cuda/module.h"
#include "compiler/lower/rewrites.h"

namespace convoy::cuda {
namespace {

// Times the forms of one product, and proves the fastest against a bare one.
class MatmulSearch {
 public:
  MatmulSearch(TrialRunner& trials, const ConvProblem& problem,
               const std::vector<MatmulForm>& forms)
      : trials_(trials),
        signature_(matmul_signature(problem)),
        testbed_(problem, trials.stream(), !trials.bars().contains(kGraphs)) {
    for (const MatmulForm& form : forms) {
      entrants_.push_back({form, form.kernel_for(testbed_.problem())});
    }
  }

  void sort_by_time() {
    double best = std::numeric_limits<double>::infinity();
    for (Entrant& entrant : entrants_) {
      passes(entrant, [&] {
        entrant.seconds = testbed_.seconds(entrant.kernel, best);
        return std::nullopt;
      });
      best = std::min(best, entrant.seconds);
    }
    std::ranges::stable_sort(entrants_, {}, &Entrant::seconds);
  }

  Verdict conclude() {
    for (Entrant& entrant : entrants_) {
      if (!entrant.is_out && is_right(entrant)) {
        verdict_.choice = entrant.form.name;
        return verdict_;
      }
    }
    verdict_.lasting = false;
    return verdict_;
  }

 private:
  struct Entrant {
    MatmulForm form;
    Kernel kernel;
    double seconds = std::numeric_limits<double>::infinity();
    bool is_out = false;
  };

  // Without the bare form there is no fold, so that is what a crash in it bars.
  bool passes(Entrant& entrant, const std::function<std::optional<std::string>()>& work) {
    const std::string trial = fmt::format("{} for {}", entrant.form.name, signature_);
    std::optional<std::string> wrong;
    const std::optional<Fault> failure = trials_.attempt(
        entrant.form.is_bare ? kFoldRewrite : kEpilogueEngine, trial, [&] { wrong = work(); });
    if (failure || wrong) {
      entrant.is_out = true;
      verdict_.dropped.push_back(
          fmt::format("dropped {}: {}", trial, failure ? failure->reason : wrong.value_or("")));
      verdict_.lasting = verdict_.lasting && (!failure || failure->lasting);
    }
    return !entrant.is_out;
  }

  Entrant* run_reference(const Entrant& judged) {
    testbed_.forget_results();
    for (Entrant& other : entrants_) {
      const auto run = [&] {
        testbed_.keep_results(other.kernel);
        return std::nullopt;
      };
      if (other.form.is_bare && !other.is_out && &other != &judged && passes(other, run)) {
        return &other;
      }
    }
    return nullptr;
  }

  bool is_right(Entrant& entrant) {
    for (;;) {
      Entrant* reference = run_reference(entrant);
      MatmulTestbed::Finding finding;
      passes(entrant, [&] {
        finding = testbed_.judge(entrant.kernel);
        return finding.fault;
      });
      if (entrant.is_out || !finding.refutes_reference || reference == nullptr) {
        return !entrant.is_out;
      }
      reference->is_out = true;
    }
  }

  TrialRunner& trials_;
  std::string signature_;
  MatmulTestbed testbed_;
  std::vector<Entrant> entrants_;
  Verdict verdict_;
};

}  // namespace

std::vector<MatmulForm> Matmuls::forms_of(const ConvProblem& problem) {
  const CublasLt& library = library_ ? *library_ : library_.emplace(trials_.stream());
  return matmul_forms(library, problem, !trials_.bars().contains(kEpilogueEngine),
                      trials_.stream());
}

// A form is known by its place in the heuristics' order, which holds for one version.
const Verdict& Matmuls::decide(const ConvProblem& problem) {
  const std::string signature = matmul_signature(problem);
  const std::vector<MatmulForm> forms = forms_of(problem);
  const std::string key = fmt::format("{}, cuBLASLt {}{}, build {}, without {}", signature,
                                      cublas_lt_version(), timed_ ? "" : ", untimed",
                                      convoy_cuda_module.build, fmt::join(trials_.bars(), " "));
  if (const Verdict* known = trials_.cache().find(key);
      known != nullptr && std::ranges::count(forms, known->choice, &MatmulForm::name) > 0) {
    return verdicts_[signature] = *known;
  }
  MatmulSearch search(trials_, problem, forms);
  if (timed_) {
    search.sort_by_time();
  }
  const Verdict verdict = search.conclude();
  trials_.cache().remember(key, verdict);
  return verdicts_[signature] = verdict;
}

void Matmuls::choose(const std::vector<Op>& ops) {
  std::vector<std::string> dropped;
  verdicts_.clear();  // those of the rewrites' proofs, which the cache still has
  for (const Op& op : ops) {
    const auto problem = matmul_problem(op);
    if (problem && trials_.leads() && !verdicts_.contains(matmul_signature(*problem))) {
      std::ranges::copy(decide(*problem).dropped, std::back_inserter(dropped));
    }
  }
  verdicts_ = trials_.agree(verdicts_, dropped);
}

std::optional<MatmulForm> Matmuls::chosen_form(const ConvProblem& problem) {
  const std::string signature = matmul_signature(problem);
  if (!verdicts_.contains(signature)) {
    for (const std::string& line : decide(problem).dropped) {
      trials_.report(line);
    }
  }
  for (const MatmulForm& form : forms_of(problem)) {
    if (form.name == verdicts_[signature].choice) {
      return form;
    }
  }
  return std::nullopt;
}

Kernel Matmuls::prepare(const ConvProblem& problem) {
  const std::optional<MatmulForm> form = chosen_form(problem);
  if (!form) {
    throw InputError("cuBLASLt has no working algorithm for {}; start with --bar-engine {}",
                     matmul_signature(problem), kFoldRewrite);
  }
  Kernel kernel = form->kernel_for(problem);
  kernel.implementation = form->name;
  return kernel;
}

std::optional<std::string> Matmuls::describe() const {
  if (verdicts_.empty()) {
    return std::nullopt;
  }
  const auto fused = std::ranges::count_if(verdicts_, [](const auto& entry) {
    return entry.second.choice.starts_with(kEpilogueEngine);
  });
  return fmt::format("{} matrix products are proved at their shapes, {} of them with {}",
                     verdicts_.size(), fused, kEpilogueEngine);
}

}  // namespace convoy::cuda
