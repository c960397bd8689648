name: a
imports: {l.f: {signature: "(a: u8[a], b: u8[b], c: u8[c]) -> (y: u8[((((((((((((((((((((((((((((((((((((((((a/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))/c*(a+b))])", dims: {a: 0..1, b: 0..1, c: 0..1}}}
functions: {f: {pipeline: [{call: l.f}]}}
