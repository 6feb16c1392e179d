import { once } from 'node:events';
import { connect } from 'node:tls';

export async function nameShownAt(port: number) {
  const socket = connect(port, '127.0.0.1', { rejectUnauthorized: false });
  await once(socket, 'secureConnect');
  const { CN } = socket.getPeerCertificate().subject;
  socket.destroy();
  return CN;
}
