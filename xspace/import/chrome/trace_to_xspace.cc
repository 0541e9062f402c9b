#include "xspace/import/chrome/trace_to_xspace.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/time_span.h"
#include "xspace/import/chrome/device_details.h"
#include "xspace/import/chrome/python_frame.h"
#include "xspace/import/chrome/text_classes.h"
#include "xspace/import/chrome/trace_layout.h"
#include "xspace/model/op_name.h"
#include "xspace/model/stat_key.h"

namespace xplainer::chrome {
namespace {

// The texts of an XSpace's conventions.
struct Vocabulary {
  TextTable& texts;
  TextId root = texts.Intern("_r");
  TextId async = texts.Intern("_a");
  TextId producer_type = texts.Intern("_pt");
  TextId producer = texts.Intern("_p");
  TextId consumer_type = texts.Intern("_ct");
  TextId consumer = texts.Intern("_c");
  TextId step_number = texts.Intern("step_num");
  TextId correlation = texts.Intern("correlation_id");
  TextId device = texts.Intern("device_id");
  TextId op = texts.Intern("tf_op");
  TextId eager = texts.Intern("is_eager");
  TextId source = texts.Intern("source");
  TextId shape = texts.Intern("shape");
  TextId flops = texts.Intern("flops");
  TextId kernel_details = texts.Intern("kernel_details");
  TextId memcpy_details = texts.Intern("memcpy_details");
  TextId memset_details = texts.Intern("memset_details");
  TextId collective_bytes = texts.Intern("collective_bytes");
  TextId stage_id = texts.Intern("_ipl_stage_id");
  TextId stage_name = texts.Intern("_ipl_stage_name");
  TextId stage_category = texts.Intern("_ipl_stage_cat");
  TextId allocation = texts.Intern("MemoryAllocation");
  TextId deallocation = texts.Intern("MemoryDeallocation");
  TextId allocator = texts.Intern("allocator_name");
  TextId requested_bytes = texts.Intern("requested_bytes");
  TextId allocation_bytes = texts.Intern("allocation_bytes");
  TextId address = texts.Intern("addr");
  TextId bytes_allocated = texts.Intern("bytes_allocated");
  TextId bytes_available = texts.Intern("bytes_available");
  TextId peak_bytes = texts.Intern("peak_bytes_in_use");
};

// c10::DeviceType.
constexpr int64_t kCpuDeviceType = 0;

bool IsCollective(std::string_view name) {
  return name.starts_with("nccl") || name.starts_with("gloo:") || name == "record_param_comms";
}

class EventWriter {
 public:
  EventWriter(Trace& trace, const Attribution& attribution, xspace::XSpaceWriter& space)
      : trace_(trace),
        texts_(trace.texts),
        attribution_(attribution),
        layout_(trace, attribution.roles, space),
        words_{trace.texts},
        // An argument must not pass for a stat that has a meaning.
        arg_names_(texts_,
                   [this](std::string_view name) {
                     return texts_.Intern(absl::StrCat(FindStatKey(name) ? "args." : "", name));
                   }),
        op_names_(texts_,
                  [this](std::string_view path) { return texts_.Intern(PyTorchOpName(path)); }),
        frame_names_(texts_,
                     [this](std::string_view name) {
                       return texts_.Intern(PythonFrame::Parse(name).TracerName());
                     }),
        mindspore_ops_(
            texts_, [this](std::string_view name) { return texts_.Intern(MindSporeOpName(name)); }),
        collectives_(texts_, IsCollective) {}

  void Run() {
    for (EventIndex index = 0; index < trace_.events.size(); ++index) {
      const TraceEvent& event = trace_.events[index];
      if (event.phase == Phase::kCounter) WriteCounters(event);
      if (event.phase < Phase::kCounter) Write(index, event);
    }
    if (counted_memory_) {
      trace_.notes.emplace_back(
          "the trace has no memory totals, so they count from the start of the recording");
    }
  }

 private:
  struct Allocator {
    TextId name = 0;
    int64_t bytes = 0;
    int64_t peak_bytes = 0;
  };

  void Add(TextId key, Arg::Value value) { stats_.push_back({key, value}); }

  void AddIfKnown(TextId key, std::optional<int64_t> value) {
    if (value) Add(key, *value);
  }

  void AddIfKnown(TextId key, TextId text) {
    if (text != 0) Add(key, text);
  }

  void Rename(TextId name) {
    display_name_ = name_;
    name_ = name;
  }

  void Write(EventIndex index, const TraceEvent& event) {
    const Role role = attribution_.roles[index];
    stats_.clear();
    name_ = event.name;
    display_name_ = 0;
    if (role != Role::kMemory) {
      event.args().ForEach([&](const Arg& arg) { Add(arg_names_[arg.key], arg.value); });
    }
    AddLinks(index, event);
    if (role == Role::kStep) DescribeStep(event);
    if (role == Role::kDataLoader) DescribeDataLoader(event);
    if (role == Role::kPythonFrame) Rename(frame_names_[event.name]);
    if (role == Role::kMemory) DescribeMemory(index, event);
    if (role == Role::kRuntimeCall) DescribeLaunch(index, event);
    if (IsDeviceWork(role)) DescribeWork(index, event, role);
    if (IsOperator(role) || role == Role::kRuntimeCall || IsDeviceWork(role)) DescribeOp(index);
    const TraceLayout::Place place = layout_.PlaceOf(event, role);
    place.plane->AddEvent(place.line, name_, display_name_, event, stats_);
  }

  // Each argument is a series of its own.
  void WriteCounters(const TraceEvent& event) {
    stats_.clear();
    event.args().ForEach([&](const Arg& arg) { stats_.push_back(arg); });
    std::ranges::sort(stats_, {}, [&](const Arg& arg) { return texts_[arg.key]; });
    const TraceLayout::Place place = layout_.PlaceOf(event, Role::kPlain);
    for (const Arg& series : stats_) {
      TextId name = event.name;
      if (stats_.size() > 1) {
        const auto [entry, added] = series_names_.try_emplace({event.name, series.key});
        if (added)
          entry->second = texts_.Intern(absl::StrCat(texts_[name], " ", texts_[series.key]));
        name = entry->second;
      }
      const Arg sample = {arg_names_[series.key], series.value};
      place.plane->AddEvent(place.line, name, 0, event, {&sample, 1});
    }
  }

  void AddLinks(EventIndex index, const TraceEvent& event) {
    const EventFacts& facts = attribution_.facts[index];
    if (facts.crosses || event.phase == Phase::kAsyncSlice) Add(words_.async, int64_t{1});
    if (facts.causes_others) {
      Add(words_.producer_type, int64_t{0});
      Add(words_.producer, int64_t{index});
    }
    if (facts.cause != kNoEvent) {
      Add(words_.consumer_type, int64_t{0});
      Add(words_.consumer, int64_t{facts.cause});
    }
  }

  void DescribeStep(const TraceEvent& event) {
    Add(words_.root, int64_t{1});
    AddIfKnown(words_.step_number, TrailingNumber(texts_[event.name]));
    // A step is called by its name and its number, which Ascend's name has already.
    if (texts_[event.name].starts_with("Iteration ")) Rename(texts_.Intern("Iteration"));
  }

  void DescribeDataLoader(const TraceEvent& event) {
    // With workers, the main process only waits, and what they do is not recorded.
    const bool has_workers = absl::StrContains(texts_[event.name], "MultiProcessing");
    Add(words_.stage_id, stage_ids_.try_emplace(event.name, stage_ids_.size() + 1).first->second);
    Add(words_.stage_name, event.name);
    Add(words_.stage_category, texts_.Intern(has_workers ? "unknown" : "preprocessing"));
  }

  void DescribeOp(EventIndex index) {
    const EventFacts& facts = attribution_.facts[index];
    if (facts.op_path != 0) {
      Add(words_.op, op_names_[facts.op_path]);
      if (!facts.compiled) Add(words_.eager, int64_t{1});
    }
    AddIfKnown(words_.source, facts.source);
    if (facts.costed_op != kNoEvent) {
      const auto flops = attribution_.flops.find(index);
      if (flops != attribution_.flops.end()) Add(words_.flops, flops->second);
    }
    if (collectives_[trace_.events[index].name]) {
      AddIfKnown(words_.collective_bytes, CollectiveBytes(index));
    }
  }

  // Today's traces state the size on the kernel. Older ones have it on an op around the launch.
  std::optional<int64_t> CollectiveBytes(EventIndex index) const {
    constexpr int kMostLevels = 3;
    for (int level = 0; level < kMostLevels && index != kNoEvent; ++level) {
      const TraceEvent& event = trace_.events[index];
      const Args args = event.args();
      if (const auto elements = std::max(args.Int(kArgElementsIn), args.Int(kArgElementsOut))) {
        return TensorBytes(texts_[args.Text(kArgElementType)], *elements);
      }
      if (attribution_.roles[index] == Role::kAnnotation && IsCollective(texts_[event.name])) {
        if (const auto bytes = InputsOf(trace_, InputsKeyOf(event)).FirstTensorBytes())
          return bytes;
      }
      index = attribution_.facts[index].op;
    }
    return std::nullopt;
  }

  void DescribeLaunch(EventIndex index, const TraceEvent& event) {
    const EventIndex work = attribution_.facts[index].partner;
    if (work == kNoEvent) return;
    AddIfKnown(words_.correlation, event.args().Int(kArgCorrelation));
    Add(words_.device, layout_.GpuPosition(trace_.events[work]));
  }

  void DescribeWork(EventIndex index, const TraceEvent& event, Role role) {
    const Args args = event.args();
    // Work counts only if it has an id. No recorder's ids are negative.
    Add(words_.correlation, args.Int(kArgCorrelation).value_or(-1 - int64_t{index}));
    const EventFacts& facts = attribution_.facts[index];
    const std::optional<int64_t> bytes = args.Int(kArgCopiedBytes);
    if (role == Role::kKernel) DescribeKernel(event, facts);
    if (role == Role::kCopy) DescribeCopy(event, facts, bytes);
    if (role == Role::kFill && bytes) {
      Add(words_.memset_details, texts_.Intern(absl::StrCat("num_bytes:", *bytes)));
    }
  }

  void DescribeKernel(const TraceEvent& event, const EventFacts& facts) {
    // Older traces of ROCm have the launch shape on the launch.
    const bool on_launch = facts.partner != kNoEvent && event.args().Text(kArgGrid) == 0;
    const TraceEvent& shaped = on_launch ? trace_.events[facts.partner] : event;
    Add(words_.kernel_details, LaunchShape(shaped.args()));
    AddIfKnown(words_.shape, InputShapes(facts));
    if (facts.op_path == 0) AddIfKnown(words_.op, mindspore_ops_[event.name]);
    // Collectives are known by their names, and Ascend's have had this prefix only since 2024.
    if (HoldsAscendCollectives(trace_, trace_.threads[event.thread]) &&
        !texts_[event.name].starts_with("hcom_")) {
      Rename(texts_.Intern(absl::StrCat("hcom_", texts_[event.name])));
    }
  }

  void DescribeCopy(const TraceEvent& event, const EventFacts& facts,
                    std::optional<int64_t> bytes) {
    // Ascend tells the direction by the engine, or else only by the op.
    TextId telling = event.name;
    if (const TextId task_type = event.args().Text(kArgTaskType); task_type != 0) {
      telling = texts_[task_type].starts_with("SDMA") ? task_type : facts.op_path;
    }
    const auto [entry, added] = copies_.try_emplace({telling, bytes});
    if (added) {
      const CopyKind kind = CopyKind::Of(texts_[telling]);
      entry->second = {texts_.Intern(kind.name),
                       bytes ? texts_.Intern(absl::StrCat(kind.ends, "size:", *bytes)) : 0};
    }
    Rename(entry->second.first);
    AddIfKnown(words_.memcpy_details, entry->second.second);
  }

  TextId LaunchShape(Args args) {
    const auto [entry, added] = launch_shapes_.try_emplace(
        {args.Text(kArgGrid), args.Text(kArgBlock), args.Int(kArgRegisters),
         args.Int(kArgSharedMemory), args.Number(kArgOccupancy)});
    if (added) entry->second = texts_.Intern(KernelDetails(texts_, args));
    return entry->second;
  }

  TextId InputShapes(const EventFacts& facts) {
    if (facts.op == kNoEvent) return 0;
    const auto [entry, added] = input_shapes_.try_emplace(InputsKeyOf(trace_.events[facts.op]));
    if (added) entry->second = texts_.Intern(InputsOf(trace_, entry->first).ShapeText());
    return entry->second;
  }

  void DescribeMemory(EventIndex index, const TraceEvent& event) {
    const Args args = event.args();
    const int64_t change = std::max(args.Int(kArgAllocatedBytes).value_or(0), -INT64_MAX);
    const bool on_cpu = args.Int(kArgDeviceType).value_or(kCpuDeviceType) == kCpuDeviceType;
    const int64_t device = on_cpu ? -1 : args.Int(kArgDeviceId).value_or(0);
    Allocator& allocator = allocators_[device];
    if (allocator.name == 0) {
      allocator.name = texts_.Intern(on_cpu ? "CPU" : absl::StrCat("GPU_", device));
    }
    AddSaturating(allocator.bytes, change);
    const std::optional<int64_t> total = args.Int(kArgTotalAllocated);
    counted_memory_ |= !total;
    allocator.bytes = std::max<int64_t>(total.value_or(allocator.bytes), 0);
    allocator.peak_bytes = std::max(allocator.peak_bytes, allocator.bytes);

    name_ = change >= 0 ? words_.allocation : words_.deallocation;
    Add(words_.allocator, allocator.name);
    Add(words_.requested_bytes, std::abs(change));
    Add(words_.allocation_bytes, std::abs(change));
    AddIfKnown(words_.address, args.Int(kArgAddress));
    Add(words_.bytes_allocated, allocator.bytes);
    Add(words_.peak_bytes, allocator.peak_bytes);
    const std::optional<int64_t> reserved = args.Int(kArgTotalReserved);
    AddIfKnown(kArgTotalReserved, reserved);
    const auto gpu = trace_.header.gpus.find(device);
    const int64_t capacity =
        (gpu != trace_.header.gpus.end() ? gpu->second.memory_bytes : reserved).value_or(-1);
    if (capacity >= allocator.bytes) Add(words_.bytes_available, capacity - allocator.bytes);
    if (const TextId path = attribution_.facts[index].op_path; path != 0) {
      Add(words_.op, op_names_[path]);
    }
  }

  Trace& trace_;
  TextTable& texts_;
  const Attribution& attribution_;
  TraceLayout layout_;
  const Vocabulary words_;

  // The event being written.
  TextId name_ = 0;
  TextId display_name_ = 0;
  std::vector<Arg> stats_;

  TextClasses<TextId> arg_names_;
  TextClasses<TextId> op_names_;
  TextClasses<TextId> frame_names_;
  TextClasses<TextId> mindspore_ops_;
  TextClasses<bool> collectives_;
  using OptionalInt = std::optional<int64_t>;
  absl::flat_hash_map<std::tuple<TextId, TextId, OptionalInt, OptionalInt, std::optional<double>>,
                      TextId>
      launch_shapes_;
  absl::flat_hash_map<InputsKey, TextId> input_shapes_;
  // The name and the details, by recorded name and size.
  absl::flat_hash_map<std::pair<TextId, OptionalInt>, std::pair<TextId, TextId>> copies_;
  absl::flat_hash_map<std::pair<TextId, TextId>, TextId> series_names_;
  absl::flat_hash_map<TextId, int64_t> stage_ids_;
  std::map<int64_t, Allocator> allocators_;  // By GPU; -1 is the CPU.
  bool counted_memory_ = false;
};

}  // namespace

void WriteEvents(Trace& trace, const Attribution& attribution, xspace::XSpaceWriter& space) {
  EventWriter(trace, attribution, space).Run();
}

}  // namespace xplainer::chrome
