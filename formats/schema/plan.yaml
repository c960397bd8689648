doc: What `mlpack inspect --html` draws from. A `Plan` is a package's `targets/T/NAME_plan.json`, which loading never parses.
namespace: mlpk::manifest
declarations:
  - object: PlanStep
    doc: One step of a function, with the memory that it needs.
    fields:
      kernel:
        type: String
        doc: The kernel's name in the C sources.
      nodes:
        type: Array[String]
        default: []
        doc: The names of the model's nodes that it computes.
      flops:
        type: Int
        default: 0
        doc: Arithmetic operations, with every dimension at its bound.
      result:
        type: String
        default: ""
        doc: The type of its first result, such as `f32[1,seq,384]`.
      weight_bytes:
        type: Int
        default: 0
        doc: The size of its weights, without those that an earlier step uses too.
      scratch_bytes:
        type: Int
        default: 0
        doc: What it needs for each thread beside the arena.
      within:
        type: Optional[String]
        doc: "`loop`, `branch` or `strip`, for the innermost control flow around it."
      callee:
        type: Optional[String]
        doc: The function that the step belongs to or calls, where that is not the one that lists it.

  - object: PlanBuffer
    doc: A part of the arena, and the steps during which it is in use.
    fields:
      offset:
        type: Int
        doc: Its position in the arena.
      bytes:
        type: Int
        doc: Its size, with every dimension at its bound.
      first:
        type: Int
        doc: The first step.
      last:
        type: Int
        doc: The last step.

  - object: PlanFunction
    doc: How a function runs.
    fields:
      name:
        type: String
        doc: The function's name.
      arena_bytes:
        type: Int
        doc: The part of the workspace that holds intermediate tensors.
      steps:
        type: Array[PlanStep]
        doc: In the order of the code, numbered as for the profile hook.
      buffers:
        type: Array[PlanBuffer]
        doc: What the arena holds.

  - object: Plan
    doc: How the functions of one build use memory on one target.
    fields:
      package:
        type: String
        doc: The name under which the functions were built.
      functions:
        type: Array[PlanFunction]
        doc: Every function that has a body.
      kernel_bytes:
        type: Map[String, Int]
        default: {}
        doc: The machine code of each kernel, over all variants. Empty where objects do not record sizes.
      variant_bytes:
        type: Map[String, Int]
        default: {}
        doc: The same code, by variant.

  - object: ProfileStep
    doc: The time of one step.
    fields:
      kernel:
        type: String
        doc: The kernel's name.
      nodes:
        type: Array[String]
        default: []
        doc: The names of the model's nodes that it computes.
      ms:
        type: Float
        doc: Its mean time in one call of the function, in milliseconds.
      gflops:
        type: Optional[Float]
        doc: Billions of operations a second, where every dimension was at its bound.

  - object: Profile
    doc: The part of what `mlpack run --profile --json` prints that a report uses.
    fields:
      function:
        type: String
        doc: The function that was timed.
      variant:
        type: String
        doc: The instruction set that ran.
      threads:
        type: Int
        default: 1
        doc: How many threads ran it.
      profile:
        type: Array[ProfileStep]
        doc: One for each of the function's steps.
