#include "cli/commands.h"

#include "base/agreement.h"
#include "cli/output.h"
#include "cli/results.h"

namespace convoy {
namespace {

template <class Spec>
using Handler = int (*)(const Session&, Spec&, const Invocation&);

template <class Spec>
class InvocationOf final : public Invocation {
 public:
  explicit InvocationOf(Handler<Spec> handler) : handler_(handler) {}

  const LaunchOptions* launch() const override {
    if constexpr (requires { spec_.launch; }) {
      return &spec_.launch;
    }
    return nullptr;
  }

  int run(const Session& session) override {
    if constexpr (requires { spec_.device.threads; }) {  // all ranks open a device
      return handler_(session, spec_, *this);
    }
    together(session.world(), [&] {
      if (session.world().is_root()) {
        handler_(session, spec_, *this);
      }
    });
    return 0;
  }

 private:
  Handler<Spec> handler_;
  Spec spec_{this};
};

struct DataFormat {
  const char* usage = nullptr;
  const char* help = "";
};
constexpr DataFormat kJson{"--json", "print JSON"};
constexpr DataFormat kCsv{"--csv", "also print a row a run, with the settings that differ"};

template <class Spec>
auto invoking(Handler<Spec> handler, DataFormat format = {}) {
  return [=] {
    auto invocation = std::make_unique<InvocationOf<Spec>>(handler);
    if (format.usage != nullptr) {
      invocation->data_format.emplace(invocation.get(), format.usage, "false", syntax::flag(),
                                      format.help);
    }
    return invocation;
  };
}

template <class Result>
int show(const Session& session, const Invocation& line, const Result& result) {
  if (session.world().is_root()) {
    line.wants_data() ? print_result("{}\n", json_of(result)) : print_text(result);
  }
  return 0;
}

int run_pack(const Session& session, PackSpec& spec, const Invocation& line) {
  spec.source = line.arguments[0];
  spec.folder = line.arguments[1];
  print_result("{}\n", pack(spec, session.observer()).summary);
  return 0;
}

int run_unpack(const Session& session, UnpackSpec& spec, const Invocation& line) {
  spec.shards = line.arguments[0];
  spec.folder = line.arguments[1];
  const std::int64_t images = unpack(spec, session.observer());
  print_result("{} now holds {} images\n", printable(spec.folder.string()), with_commas(images));
  return 0;
}

int run_preview(const Session& /*session*/, PreviewSpec& spec, const Invocation& line) {
  spec.shards = line.arguments[0];
  spec.sheet = line.arguments[1];
  preview(spec);
  print_result("{}\n", printable(spec.sheet.string()));
  return 0;
}

int run_inspect(const Session& session, InspectSpec& spec, const Invocation& line) {
  spec.path = line.arguments[0];
  const Inspection found = inspect(spec, session.observer(), session.environment());
  std::visit([&](const auto& info) { show(session, line, info); }, found);
  if (*spec.verify && std::holds_alternative<ShardsInfo>(found) && !line.wants_data()) {
    print_result("\nEvery sample is whole.\n");
  }
  return 0;
}

int run_train(const Session& session, TrainSpec& spec, const Invocation& /*line*/) {
  const TrainResult result = train(session, spec);
  if (!result.stopped && session.world().is_root()) {
    print_summary(result.summary);
  }
  return result.stopped ? kExitStopped : 0;
}

int run_triage(const Session& session, TriageSpec& spec, const Invocation& /*line*/) {
  const auto [verdict, reason, sick_nodes] = triage(spec, session.environment());
  print_result("verdict {}\nreason {}\nexclude {}\n", verdict, reason, join(sick_nodes, ","));
  return 0;
}

int run_eval(const Session& session, EvalSpec& spec, const Invocation& line) {
  return show(session, line, evaluate(session, spec));
}

int run_predict(const Session& session, PredictSpec& spec, const Invocation& line) {
  spec.images = line.arguments;
  const char* before = "[";
  const std::function<void(ImagePrediction)> print = [&](const ImagePrediction& prediction) {
    line.wants_data() ? print_result("{}{}", std::exchange(before, ","), json_of(prediction))
                      : print_text(prediction);
  };
  predict(session, spec, spec.results.csv.given() && !line.wants_data() ? nullptr : print);
  print_result("{}", line.wants_data() && session.world().is_root() ? "]\n" : "");
  return 0;
}

int run_report(const Session& session, ReportSpec& spec, const Invocation& line) {
  spec.runs = line.arguments;
  const ReportResult result = report(spec);
  const bool as_csv = line.wants_data() || *spec.scaling;
  print_result("{}", as_csv ? result.csv : "");
  const std::string page = result.summary + printable(result.page.string());
  as_csv ? session.observer().info(page) : print_result("{}\n", page);
  return 0;
}

int run_model(const Session& /*session*/, BuiltInModelSpec& spec, const Invocation& line) {
  spec.name = line.arguments.empty() ? "" : line.arguments[0];
  print_result("{}", model(spec));
  return 0;
}

int run_export(const Session& session, ExportSpec& spec, const Invocation& line) {
  spec.file = line.arguments[0];
  export_weights(session, spec);
  print_result("{}\n", printable(spec.file.string()));
  return 0;
}

int run_plan(const Session& session, PlanSpec& spec, const Invocation& line) {
  return show(session, line, plan(spec));
}

int run_doctor(const Session& session, DoctorSpec& spec, const Invocation& /*line*/) {
  int failures = 0;
  doctor(session, spec, [&](const CheckResult& check) {
    failures += check.faults.empty() ? 0 : 1;
    if (session.world().is_root()) {
      print_text(check);
    }
  });
  if (failures > 0) {
    throw SharedError(kExitFailed,
                      fmt::format("{} check(s) failed, so do not train on this device; please "
                                  "report the lines above, with `convoy --version`",
                                  failures));
  }
  print_result("{}", session.world().is_root() ? "All checks passed.\n" : "");
  return 0;
}

int run_bench_step(const Session& session, StepBenchSpec& spec, const Invocation& line) {
  const StepBenchResult result = bench_step(session, spec);
  if (!result.fast_paths.empty() && !line.wants_data() && session.world().is_root()) {
    session.observer().info("speed  " + join(result.fast_paths, "\n       "));
  }
  return show(session, line, result);
}

int run_bench_loader(const Session& session, LoaderBenchSpec& spec, const Invocation& line) {
  return show(session, line, bench_loader(spec));
}

int run_bench_allreduce(const Session& session, AllReduceBenchSpec& spec, const Invocation& line) {
  return show(session, line,
              bench_allreduce(session, spec, [&](const AllReduceBenchResult& so_far) {
                if (session.world().is_root() && !line.wants_data()) {
                  print_latest(so_far);
                }
              }));
}

}  // namespace

std::vector<Command> all_commands() {
  const std::string srun = "srun -K --ntasks=4 --gpus-per-task=1 --gpu-bind=none ";
  return {
      {"pack",
       "Turn a dataset into HDF5 shards; its kind is recognised by content",
       "convoy pack ~/photos data/photos --val-fraction 0.1",
       {"SOURCE", "DIR"},
       invoking(run_pack)},
      {"unpack",
       "Write shards out as FOLDER/<split>/<class>/<index>.png",
       "convoy unpack data/fashion-mnist fashion-images",
       {"DIR", "FOLDER"},
       invoking(run_unpack)},
      {"preview",
       "Write a PNG of training samples, a row each, as augmentation shows them",
       "convoy preview data/fashion-mnist sheet.png --hflip 0.5 --rotate 15",
       {"DIR", "FILE"},
       invoking(run_preview)},
      {"inspect",
       "Describe shards, a weights file or a run",
       "convoy inspect data/fashion-mnist --verify",
       {"PATH"},
       invoking(run_inspect, kJson)},
      {"train",
       "Train a model on shards, alone or under srun or mpirun",
       srun + "convoy train --data data/fashion-mnist --model resnet20 --out runs/first",
       {},
       invoking(run_train),
       true},
      {"triage",
       "Tell a job script whether to requeue a `train` that has ended, given the same options",
       "convoy triage --status 1 --data data/fashion-mnist --model resnet20 --out runs/first",
       {},
       invoking(run_triage)},
      {"eval",
       "Score weights on a split, alone or under srun or mpirun",
       "convoy eval --data data/fashion-mnist --weights runs/first/best.safetensors",
       {},
       invoking(run_eval, kJson)},
      {"predict",
       "Predict for image files, folders of them or shards, alone or under srun or mpirun",
       "convoy predict --weights runs/first/best.safetensors photo.jpg",
       {"[IMAGE...]"},
       invoking(run_predict, kJson)},
      {"report",
       "Write a run's report.html, or compare several runs, or a folder of them",
       "convoy report runs/first runs/second --csv",
       {"RUN..."},
       invoking(run_report, kCsv)},
      {"model",
       "List the built-in models, or print the model file of one or of a .safetensors",
       "convoy model efficientnet_b0",
       {"[NAME]"},
       invoking(run_model)},
      {"export",
       "Write any weights as safetensors with every layer spelled out, for to_torch and to_onnx",
       "convoy export plain.safetensors --weights runs/first",
       {"FILE"},
       invoking(run_export)},
      {"plan",
       "Print a step's operations, memory and buckets without running it",
       "convoy plan --model resnet50 --batch-size 256 --device cuda --precision bf16 --ranks 8",
       {},
       invoking(run_plan, kJson)},
      {"doctor",
       "Check the launcher, the devices, collectives and every operation",
       srun + "convoy doctor",
       {},
       invoking(run_doctor)},
      {"bench step",
       "Time the trainer's own steps on random data",
       "convoy bench step --model resnet18-cifar --batch-size 128 --image-size 32 --classes 10",
       {},
       invoking(run_bench_step, kJson)},
      {"bench loader",
       "Time the loader alone; it reads and decodes every sample afresh",
       "convoy bench loader --data data/imagenet --augment imagenet --workers 9",
       {},
       invoking(run_bench_loader, kJson)},
      {"bench allreduce",
       "Time all-reduces by size, or find a model's best communication settings",
       srun + "convoy bench allreduce --tune --model resnet50",
       {},
       invoking(run_bench_allreduce, kJson)}};
}

}  // namespace convoy
