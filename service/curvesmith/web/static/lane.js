// Work of which only the newest counts, so that a slow old answer never overwrites a newer one.

import { clearProblems, showProblem } from "./problems.js";
import { Problem } from "./service.js";

export class Lane {
  #controller = null;

  /**
   * `busy` carries aria-busy meanwhile. A problem goes beside the field that it names within
   * `sections`, or else at the end of the last of them.
   */
  constructor(busy, ...sections) {
    this.busy = busy;
    this.sections = sections;
  }

  /** Cancels the work in hand and withdraws its problems. */
  reset() {
    this.#cancel();
    clearProblems(this);
  }

  #cancel() {
    this.#controller?.abort();
    this.#controller = null;
    this.busy.ariaBusy = "false";
  }

  /** Cancels the work in hand, waits `delay` ms, then runs `work(signal)`. `failed` follows a problem. */
  async run(delay, work, failed = () => {}) {
    this.#cancel();
    const { signal } = (this.#controller = new AbortController());
    this.busy.ariaBusy = "true";
    try {
      await new Promise((resolve) => setTimeout(resolve, delay));
      signal.throwIfAborted();
      await work(signal);
      clearProblems(this);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) throw error;
      clearProblems(this);
      showProblem(error, this);
      failed(error);
    } finally {
      if (!signal.aborted) this.#cancel();
    }
  }
}
