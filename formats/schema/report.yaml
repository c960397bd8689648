doc: What the page of `mlpack inspect --html` holds for its own script.
namespace: mlpk::report
unstable: true
declarations:
  - object: FunctionView
    doc: One public function on one target.
    fields:
      plan:
        type: PlanFunction
        doc: Its steps and buffers.
      is_planned:
        type: Bool
        doc: Whether the package records a plan. If not, there are only the steps that its manifest lists.
      kernel_bytes:
        type: Map[String, Int]
        doc: The machine code of each of its kernels, over all variants.
      profiles:
        type: Array[Profile]
        doc: Its times. The steps have neither their kernels' names nor their nodes.

  - object: TargetView
    doc: One target.
    fields:
      variant_bytes:
        type: Map[String, Int]
        doc: The machine code of each variant's kernels.
      functions:
        type: Array[FunctionView]
        doc: In the manifest's order.

  - object: Report
    doc: All that is shown.
    fields:
      manifest:
        type: Manifest
        doc: Without its symbols and steps.
      file_bytes:
        type: Int
        doc: The size of the package.
      type_names:
        type: Map[String, String]
        doc: The short name of each element type, by the manifest's name for it.
      preprocessing:
        type: Array[Array[String]]
        doc: For each input of each function, the recorded flags as text.
      targets:
        type: Array[TargetView]
        doc: In the manifest's order.
      first_function:
        type: Int
        doc: The position of the function that is shown at first.
      first_target:
        type: Int
        doc: Likewise for the target.
