import { resourceError } from '../../message/errors.ts';

const MAX_BYTES = 128 * 1024;
const MAX_FRAMES = 256;

/** A client without a session takes no turns, so all that it may send is limited. Each method throws beyond that. */
export class LoginAllowance {
  private bytes = 0;
  private frames = 0;

  spend(frameBytes: number): void {
    this.bytes += frameBytes;
    this.frames++;
    this.checkRoomFor(0);
  }

  checkRoomFor(comingBytes: number): void {
    if (this.bytes + comingBytes <= MAX_BYTES && this.frames <= MAX_FRAMES) return;
    throw resourceError(`a client may send ${MAX_BYTES} bytes in ${MAX_FRAMES} frames before it has logged in`);
  }
}
