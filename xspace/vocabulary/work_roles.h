#pragma once

// What kernels, copies and instructions do for a step, as far as their names tell.

#include <cstdint>
#include <optional>
#include <string_view>

namespace xplainer::vocabulary {

enum class WorkRole : uint8_t {
  kCompute,
  kCopyWithinDevice,  // Also between the devices of one host.
  kWaitForUnit,       // A TensorCore waits for another unit of its chip.
  kSparseCoreV0,      // It waits for the embeddings of a first-generation SparseCore.
  kCollective,        // Also a transfer to or from one peer.
  kUpload,
  kDownload,
  kHostTransfer,  // A TPU program's own exchange with its host.
  kInput,
  kCallback,  // Runs the program's Python.
};

// Whether all that an op of the framework launches is communication.
bool IsCollectiveOp(std::string_view op_type);

// By the name of a kernel or copy. Empty if no table knows it.
std::optional<WorkRole> RoleOfGpuEvent(std::string_view name);

// By XLA's opcode, or by the name that it gives an instruction after its opcode.
bool IsCollectiveInstruction(std::string_view opcode);

// Of an op on the host's threads.
WorkRole RoleOfHostOp(std::string_view opcode, std::string_view op_type);

// `text` is the instruction as XLA prints it.
WorkRole RoleOfTpuOp(std::string_view category, std::string_view name, std::string_view text);

// Whether an opcode or a framework's op only holds other ops, or waits for them.
bool HoldsOtherOps(std::string_view op);

}  // namespace xplainer::vocabulary
