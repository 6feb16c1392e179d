import type { StompSettings } from '../../protocols/stomp/settings.ts';
import { type Layers, withoutUndefined } from './layers.ts';
import { flag, integer, name, oneOf, secret } from './values.ts';

export function stompSettingsOf(layers: Layers): Partial<StompSettings> {
  return withoutUndefined<StompSettings>({
    defaultUser: layers.get('stomp.default_user', name),
    defaultPassword: layers.get('stomp.default_pass', secret),
    defaultVhost: layers.get('stomp.default_vhost', name),
    topicExchange: layers.get('stomp.default_topic_exchange', name),
    requeuesOnNack: layers.get('stomp.default_nack_requeue', flag),
    connectsImplicitly: layers.get('stomp.implicit_connect', flag),
    logsInByCertificate: layers.get('stomp.ssl_cert_login', flag),
    hidesServer: layers.get('stomp.hide_server_info', flag),
    endsFramesWithNewline: layers.get('stomp.trailing_lf', flag),
    loginTimeoutMs: layers.get('stomp.login_timeout', integer(1)),
    maxFrameBytes: layers.get('stomp.max_frame_size', integer(1)),
    webSocketFrames: layers.get('web_stomp.ws_frame', oneOf(['text', 'binary'])),
    usesHttpLogin: layers.get('web_stomp.use_http_auth', flag),
  });
}
