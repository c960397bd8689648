// SPDX-License-Identifier: 0BSD

/** Dense and row-major. */
export type Tensor<Elements> = Elements & { readonly shape: number[] };

type Nested<Element> = Element | readonly Nested<Element>[];

/** The shape may be left out where the length and the other inputs decide it. */
export type Input<Elements, Element = number> =
  | Elements
  | Nested<Element>
  | { data: Elements | readonly Element[]; shape: readonly number[] };

/** As a canvas's ImageData is. Its fourth channel, if it has one, is dropped. */
export interface Picture {
  readonly data: Uint8Array | Uint8ClampedArray;
  readonly width: number;
  readonly height: number;
}

export interface Port {
  readonly name: string;
  /** As in "f32[1,n]". */
  readonly type: string;
  readonly shape: readonly (number | string)[];
  /** What its values, or its columns, stand for. */
  readonly labels?: readonly string[];
}

export interface FunctionInfo {
  readonly name: string;
  readonly signature: string;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** The least and the most of each free dimension. */
  readonly ranges: Readonly<Record<string, readonly [number, number]>>;
}

export class ModelError extends Error {
  /** The ABI's status, where the package gave one. */
  readonly status?: number;
}

export interface LoadOptions {
  /** By default, the file beside this module. */
  wasm?: URL | string | ArrayBuffer | Uint8Array | object;
  /** Of the model's random numbers. */
  seed?: number;
}

/** Gives a new instance of the model, with state of its own. */
export function load(options?: LoadOptions): Promise<Model>;

export interface Model {
  readonly functions: readonly FunctionInfo[];
  /** Calls a function by its name. */
  call(name: string, ...inputs: unknown[]): unknown;
  /** Clears the state of all functions. */
  reset(): void;
}
