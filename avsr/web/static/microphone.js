/** An audio worklet that averages the microphone down to 16 kHz, and posts it 40 ms at a time. */

const RATE = 16000;
const BLOCK = 640;
const QUANTUM = 128; // the samples in each call of `process`
const scope = /** @type {any} */ (globalThis); // TypeScript has no types for a worklet's scope

class Microphone extends scope.AudioWorkletProcessor {
  block = new Float32Array(BLOCK);
  filled = 0;
  sum = 0;
  share = 0; // how much of the next output sample has been gathered

  /** @param {Float32Array[][]} inputs */
  process(inputs) {
    const step = RATE / scope.sampleRate;
    for (const value of inputs[0][0] ?? new Float32Array(QUANTUM)) {
      for (let left = step; left > 1e-9; ) {
        const part = Math.min(left, 1 - this.share);
        this.sum += part * value;
        this.share += part;
        left -= part;
        if (this.share > 1 - 1e-9) this.emit();
      }
    }
    return true;
  }

  emit() {
    this.block[this.filled++] = this.sum;
    this.sum = this.share = 0;
    if (this.filled === BLOCK) {
      this.port.postMessage(this.block);
      this.filled = 0;
    }
  }
}

scope.registerProcessor("microphone", Microphone);
