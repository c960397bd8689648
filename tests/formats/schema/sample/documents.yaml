doc: 'Drawings. Doc strings may hold "quotes", */, | and \'
namespace: sample
declarations:
  - {constant: Edition, type: Int, value: 3, doc: The current edition.}
  - {constant: Title, type: String, value: a "title", doc: The default title.}
  - {alias: Size, type: "Union[Int, String]", doc: A number or a name.}

  - enum: Colour
    doc: A colour.
    values:
      Red: {number: 1, doc: Red.}
      DarkBlue: {number: -7, doc: 'Ends in a backslash \'}
      Grey: {number: 2, key: light-grey, doc: Grey.}

  - object: Shape
    tag: kind
    abstract: true
    doc: Anything that is drawn.
    fields:
      colour: {type: Colour, default: dark_blue, doc: Its colour.}

  - object: Polygon
    extends: Shape
    doc: A shape with corners.
    fields:
      corners: {type: Int, doc: How many.}

  - object: Circle
    extends: Shape
    doc: A round shape, declared between a parent and its child.
    fields:
      radius: {type: Float, default: 1, doc: Its radius.}

  - {object: Square, extends: Polygon, key: box, doc: A polygon that adds no field.}

  - object: Group
    extends: Shape
    doc: Shapes within a shape.
    fields:
      members: {type: "Array[Shape]", doc: What it holds.}

  - object: Margin
    doc: An object whose fields all have defaults.
    fields:
      width: {type: Size, default: auto, doc: Its width.}

  - object: Label
    doc: Text that compares without regard to case.
    custom: [equal]
    fields:
      text: {type: String, doc: The text.}

  - {object: Nothing, doc: An object without fields.}

  - object: Drawing
    doc: A whole document.
    fields:
      edition: {type: Int, initial: Edition, doc: Required of documents but set in new objects.}
      layers: {type: "Map[String, Array[Shape]]", doc: Shapes by layer.}
      deep: {type: "Array[Map[String, Array[Optional[Union[Float, Bool, Array[Size]]]]]]", default: [], doc: Deep.}
      note: {type: "Optional[String]", doc: May be absent.}
      margin: {type: Margin, default: {}, doc: An object as a default.}
      palette: {type: "Map[String, Array[Colour]]", default: {warm: [red], none: []}, doc: A nested default.}
      class: {type: String, default: 12, doc: A keyword of C++ and Python.}
      flags: {type: "Array[Bool]", default: [true], doc: The vector that is special in C++.}
      children: {type: "Array[Drawing]", default: [], doc: Itself.}
