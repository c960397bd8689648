doc: The input and the IR of `mlpk-schema`. The IR is all that its back ends read.
namespace: mlpk::schema
unstable: true
declarations:
  - enum: TypeKind
    doc: What a type is made of.
    values:
      Bool: {number: 0, doc: True or false.}
      Int: {number: 1, doc: A signed 64-bit integer.}
      Float: {number: 2, doc: A finite double.}
      String: {number: 3, doc: UTF-8 text.}
      Array: {number: 4, doc: A list of the argument.}
      Map: {number: 5, doc: From the first argument to the second.}
      Optional: {number: 6, doc: The argument or nothing.}
      Union: {number: 7, doc: One of the arguments.}
      Scalar: {number: 8, doc: The C type called `name`.}
      Ptr: {number: 9, doc: A C pointer to the argument.}
      Const: {number: 10, doc: The argument as a constant.}
      Fixed: {number: 11, doc: A C array of `length` of the argument.}
      Named: {number: 12, doc: The declaration called `name`.}

  - object: Type
    doc: A type, spelled out. Aliases are replaced by what they stand for.
    fields:
      kind: {type: TypeKind, doc: What it is made of.}
      name: {type: "Optional[String]", doc: The name of a C scalar or a declaration.}
      arguments: {type: "Array[Type]", default: [], doc: The types in its brackets.}
      length: {type: "Optional[Int]", doc: The elements of a C array.}
      alias: {type: "Optional[String]", doc: The alias by which it was written.}

  - object: Layout
    doc: Where a field or a struct lies in memory, in bytes.
    fields:
      offset: {type: Int, default: 0, doc: From the start of the struct.}
      size: {type: Int, doc: Its length.}
      alignment: {type: Int, doc: What its address is a multiple of.}

  - object: Layouts
    doc: The layout for each width of pointer.
    fields:
      bits32: {type: Layout, doc: With 32-bit pointers.}
      bits64: {type: Layout, doc: With 64-bit pointers.}

  - object: Field
    doc: A field of an object or a struct, or a parameter.
    fields:
      name: {type: String, doc: Its name in code and in files.}
      doc: {type: String, default: "", doc: What it means. Only a parameter may have none.}
      type: {type: Type, doc: Its type.}
      required: {type: Bool, default: true, doc: Whether a document must have it.}
      initial: {type: "Optional[String]", doc: "What a new object holds, as JSON."}
      layouts: {type: "Optional[Layouts]", doc: Its place in a struct.}

  - object: EnumValue
    doc: One value of an enum.
    fields:
      name: {type: String, doc: Its name in code.}
      key: {type: String, doc: Its name in files.}
      number: {type: Int, doc: Its number in the ABI.}
      doc: {type: String, doc: What it means.}

  - enum: DeclarationKind
    doc: What a declaration declares.
    values:
      Constant: {number: 0, doc: A named value.}
      Alias: {number: 1, doc: Another name for a type.}
      Enum: {number: 2, doc: A set of numbered values.}
      Object: {number: 3, doc: A record that is stored in documents.}
      Struct: {number: 4, doc: A record with a fixed layout in memory.}
      Handle: {number: 5, doc: A C type that is only pointed to.}
      Callback: {number: 6, doc: A pointer to a C function.}
      Function: {number: 7, doc: A C function.}

  - enum: Method
    doc: A method that the C++ back end defines unless told not to.
    values:
      Equal: {number: 0, doc: "`operator==`."}
      Read: {number: 2, doc: "`from_node`."}
      Write: {number: 3, doc: "`to_node`."}

  - object: Hierarchy
    doc: An object's place among those that it is related to.
    fields:
      parent: {type: "Optional[String]", doc: The object that it extends.}
      tag: {type: "Optional[String]", doc: The member of a document that holds the key. Descendants share it.}
      key: {type: String, doc: The name of its type in documents.}
      abstract: {type: Bool, default: false, doc: Whether only its descendants appear in documents.}
      index: {type: Int, default: 0, doc: Its position in preorder from the root.}
      child_slots: {type: Int, default: 0, doc: How many of the following indices are its descendants.}

  - object: Declaration
    doc: One named thing.
    fields:
      kind: {type: DeclarationKind, doc: What it declares.}
      name: {type: String, doc: Its name. No other declaration of any module has it.}
      doc: {type: String, doc: What it is for.}
      module: {type: String, doc: The module that holds it.}
      unstable: {type: Bool, default: false, doc: Whether it is exempt from the compatibility check.}
      grows: {type: Bool, default: false, doc: Whether a later release may raise a constant or lengthen a struct.}
      type: {type: "Optional[Type]", doc: "A constant's or alias's type, an enum's base, or what a call returns."}
      value: {type: "Optional[String]", doc: A constant's value as JSON.}
      values: {type: "Array[EnumValue]", default: [], doc: An enum's values.}
      fields: {type: "Array[Field]", default: [], doc: Its own fields or its parameters.}
      hierarchy: {type: "Optional[Hierarchy]", doc: Set for every object.}
      custom: {type: "Array[Method]", default: [], doc: The methods that are written by hand.}
      layouts: {type: "Optional[Layouts]", doc: Set for every struct.}

  - object: Module
    doc: One file of the schema.
    fields:
      name: {type: String, doc: The file's stem.}
      doc: {type: String, doc: What it describes.}
      cpp_namespace: {type: String, default: mlpk, doc: Where its C++ types go.}
      export_macro: {type: "Optional[String]", doc: What its C function declarations start with.}

  - object: Schema
    doc: Everything that was declared.
    fields:
      modules: {type: "Array[Module]", doc: In the order in which they were read.}
      declarations: {type: "Array[Declaration]", doc: Each comes after all that it holds by value.}

  - object: Output
    doc: A file that a back end writes whole.
    fields:
      path: {type: String, doc: From the project's root.}
      backend: {type: String, doc: The back end's name.}
      select: {type: "Array[String]", doc: The modules and declarations to write.}

  - object: Project
    doc: The file that lists a schema's modules and what is made from them.
    fields:
      modules: {type: "Array[String]", doc: Stems of YAML files beside it. Each may use those before it.}
      released: {type: "Optional[String]", doc: The IR of the last release. It lies beside this file.}
      root: {type: String, default: ".", doc: The folder that the following paths start from.}
      files: {type: "Array[Output]", default: [], doc: Files that are written whole.}
      regions: {type: "Array[String]", default: [], doc: Hand-written files whose marked regions are filled.}
