// Uses the bindings for JavaScript of the second release. mlpack.yaml says what each function computes.
import assert from "node:assert";
import { load, ModelError } from "./js/small.mjs";

const small = await load({ seed: 1 });
assert.equal(small.generate("cab"), "bcdef");
assert.deepEqual([...small.call("tokenize", "fab")], [5n, 0n, 1n]);
assert.deepEqual([...small.greet(["Zoë"])], ["Hi, Zoë"]);
small.echo({ data: [2], shape: [1, 1, 1] });
const block = small.echo({ x: new Float32Array([4, 6]) });
assert.deepEqual([[...block], block.shape], [[4, 7], [1, 1, 2]]);
small.reset();
assert.equal(small.echo([6, 6])[1], 6);
assert.throws(() => small.call("ecko"), ModelError);
console.log("ok");
