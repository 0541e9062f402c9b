#include "convert/explain/communication_advice.h"

#include "absl/strings/str_cat.h"

namespace xplainer::explain {
namespace {

std::string_view OverlapOfGradients(const Setup& setup) {
  if (setup.is_pytorch()) {
    return "Start reducing gradients earlier in the backward pass (a smaller bucket_cap_mb for "
           "DistributedDataParallel), reduce them in 16 bits (bf16_compress_hook), or accumulate "
           "several batches under no_sync().";
  }
  if (setup.is_tensorflow()) {
    return "Split the gradients into packs (CommunicationOptions(bytes_per_pack=...)) so that they "
           "overlap the backward pass, or reduce them in 16 bits.";
  }
  return "Reduce the gradients in 16 bits, or less often: take a larger batch on each device, or "
         "accumulate several batches before reducing.";
}

std::string_view OverlapOfShards(const Setup& setup) {
  if (setup.is_pytorch()) {
    return "Let FSDP gather the next layer's weights while this one computes (wrap each block, and "
           "prefetch), keep them for the backward pass if memory allows "
           "(reshard_after_forward=False), "
           "send them in 16 bits, or shard only within a machine (HSDP).";
  }
  return "Cast the weights to 16 bits before they are gathered, replicate those that fit, or take "
         "a larger batch on each device, so that there is more to compute for each gathered "
         "weight.";
}

std::string OverlapOfActivations(const Setup& setup) {
  return absl::StrCat(
      "Each layer waits for these activations. Split layers over fewer devices, and only within a "
      "machine, and use data parallelism for the rest",
      setup.is_pytorch() && setup.on_gpu() ? "; or overlap them with the matrix products "
                                             "(Megatron's --tp-comm-overlap with sequence "
                                             "parallelism, or PyTorch's async tensor parallelism)."
                                           : ".");
}

std::string OverlapOfParallelism(const Setup& setup, Collective::Parallelism parallelism) {
  switch (parallelism) {
    case Collective::DATA:
      return std::string(OverlapOfGradients(setup));
    case Collective::SHARDED_DATA:
      return std::string(OverlapOfShards(setup));
    case Collective::TENSOR:
      return OverlapOfActivations(setup);
    case Collective::PIPELINE:
      return "Split the batch into more microbatches, post each receive before it is needed, and "
             "cut the model where its activations are small.";
    case Collective::EXPERT:
      return "Split the batch in two, so that one half computes while the other's all-to-all runs. "
             "Or send less: in fewer bits, or with the experts or tables on fewer machines.";
    case Collective::CONTEXT:
      return "Pass on the next block of keys and values while attention works on this one, or "
             "split the sequence over fewer devices.";
    default:
      return absl::StrCat("Start the collective early",
                          setup.is_pytorch() ? " (async_op=True)" : "",
                          " and compute something else before its result is needed, or move less "
                          "data less often.");
  }
}

}  // namespace

std::string AdviceOnOverlap(const Setup& setup, Collective::Parallelism parallelism) {
  std::string advice = OverlapOfParallelism(setup, parallelism);
  if (setup.is_jax() && setup.on_gpu()) {
    advice += " XLA overlaps more with --xla_gpu_enable_latency_hiding_scheduler=true.";
  }
  return advice;
}

std::string AdviceOnSmallMessages(const Setup& setup, Collective::Parallelism parallelism) {
  if (parallelism == Collective::TENSOR || parallelism == Collective::EXPERT) {
    return "Their number follows from the layers, so take a larger batch, or split the model over "
           "fewer devices.";
  }
  if (parallelism == Collective::PIPELINE) {
    return "Send a microbatch's tensors in one message, or take larger microbatches.";
  }
  if (setup.is_pytorch() && parallelism == Collective::SHARDED_DATA) {
    return "Let FSDP wrap whole blocks rather than single layers, so that it sends fewer and "
           "larger messages.";
  }
  if (setup.is_pytorch() && parallelism == Collective::DATA) {
    return "Send fewer and larger messages: let DistributedDataParallel put the gradients into "
           "buckets (a larger bucket_cap_mb), or join the tensors before reducing them.";
  }
  if (setup.is_jax()) {
    return absl::StrCat(
        "Replicate small arrays rather than sharding them, and reduce a whole tree in one call",
        setup.on_gpu()
            ? ". XLA joins more with a higher --xla_gpu_all_reduce_combine_threshold_bytes."
            : ".");
  }
  if (setup.is_tensorflow()) {
    return "Let the strategy join them into packs (CommunicationOptions(bytes_per_pack=...)).";
  }
  return "Join the tensors and send them in one message, or send them less often.";
}

std::string AdviceOnReducingInLoop(const Setup& setup) {
  return absl::StrCat(
      "If the loop accumulates gradients over microbatches, add them up on each device and reduce "
      "once after the loop",
      setup.is_jax() ? ": run it under jax.shard_map, and call jax.lax.psum on its result" : "",
      ". A loop over layers reduces different gradients in each turn; unroll it, so that the "
      "compiler can join and overlap them.");
}

std::string AdviceOnResharding(const Setup& setup) {
  return absl::StrCat(
      "Give the tensor the same sharding on both sides",
      setup.is_jax() ? ": pin it with jax.lax.with_sharding_constraint at that line, usually to "
                       "the batch's axis, or remove a constraint that contradicts its neighbours."
                     : ", usually along the batch.");
}

}  // namespace xplainer::explain
