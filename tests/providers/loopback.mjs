// End the run before any connection elsewhere. An SDK might swallow an exception.
import { Socket } from "node:net";

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...given) {
  const { host } = given.flat()[0];
  if (host !== "127.0.0.1") {
    console.error(`an SDK tried to reach ${host}`);
    process.exit(1);
  }
  return connect.apply(this, given);
};
