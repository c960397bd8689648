name: camera
functions:
  standardise:
    c: {sources: [../standardise.c]}
    signature: "(pixels: u8[1,64]) -> (image: f32[1,64])"
