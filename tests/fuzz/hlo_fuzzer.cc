// A compiled program, in a capture where its instructions ran on a GPU.

#include "protos/hlo.pb.h"
#include "protos/xplane.pb.h"
#include "tests/fuzz/harness.h"

namespace xplainer::fuzz {
namespace {

using namespace tensorflow::profiler;  // NOLINT(google-build-using-namespace)

constexpr int kProgramId = 1;
constexpr int64_t kKernelPs = 1'000'000;

XStat& AddStat(XPlane& plane, int id, const char* name, auto& owner) {
  (*plane.mutable_stat_metadata())[id].set_name(name);
  XStat& stat = *owner.add_stats();
  stat.set_metadata_id(id);
  return stat;
}

void AddProgram(const std::string& program, XPlane& plane) {
  plane.set_name("/host:metadata");
  XEventMetadata& type = (*plane.mutable_event_metadata())[kProgramId];
  type.set_name("program(1)");
  AddStat(plane, 1, "Hlo Proto", type).set_bytes_value(program);
}

void AddKernels(const hlo::proto::Module& module, XPlane& plane) {
  plane.set_name("/device:GPU:0");
  (*plane.mutable_event_metadata())[1].set_name("kernel");
  XLine& stream = *plane.add_lines();
  for (const auto& computation : module.computations()) {
    for (const auto& instruction : computation.instructions()) {
      XEvent& event = *stream.add_events();
      event.set_metadata_id(1);
      event.set_offset_ps(stream.events_size() * kKernelPs);
      event.set_duration_ps(kKernelPs);
      AddStat(plane, 1, "hlo_op", event).set_str_value(instruction.name());
      AddStat(plane, 2, "program_id", event).set_int64_value(kProgramId);
      AddStat(plane, 3, "kernel_details", event).set_str_value("regs:32");
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Input input(data, size);
  const std::string program(input.content);
  XSpace space;
  AddProgram(program, *space.add_planes());
  if (hlo::proto::Program parsed; parsed.ParseFromString(program)) {
    AddKernels(parsed.hlo_module(), *space.add_planes());
  }
  AskAboutContent(space.SerializeAsString(), input.question);
  return 0;
}

}  // namespace xplainer::fuzz
