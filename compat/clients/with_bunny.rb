# Everyday scenarios with Bunny.
require 'bunny'

SCENARIO, NAME = ARGV

def open_channel
  heartbeat = Integer(ENV.fetch('AMQP_HEARTBEAT'))
  Bunny.new(ENV.fetch('AMQP_URL'), heartbeat: heartbeat, automatically_recover: false).start.create_channel
end

def private_queue(channel, arguments = {})
  channel.queue('', exclusive: true, arguments: arguments)
end

def subscribe(queue, **options)
  Thread::Queue.new.tap { |inbox| queue.subscribe(options) { |*delivery| inbox << delivery } }
end

def drain(queue)
  Enumerator.produce { queue.pop }.take_while(&:first)
end

def expect(actual, expected)
  raise "expected #{expected.inspect}, got #{actual.inspect}" unless actual == expected
end

def work_queue(channel)
  queue = channel.queue(NAME, durable: true)
  5.times { |job| queue.publish(job.to_s, persistent: true) }

  quitter = open_channel
  quitter.prefetch(1)
  expect subscribe(quitter.queue(NAME, durable: true), manual_ack: true).pop.last, '0'

  channel.prefetch(1)
  jobs = subscribe(queue, manual_ack: true)
  done = Array.new(5) do |turn|
    quitter.connection.close if turn == 4
    delivery, _, body = jobs.pop
    channel.ack(delivery.delivery_tag)
    [body.to_i, delivery.redelivered?]
  end
  expect done, [[1, false], [2, false], [3, false], [4, false], [0, true]]
  expect queue.delete.message_count, 0
end

def publish_subscribe(channel)
  exchange = channel.fanout(NAME, auto_delete: true)
  subscribers = Array.new(2) { open_channel }
  inboxes = subscribers.map { |subscriber| subscribe(private_queue(subscriber).bind(NAME)) }

  news = [['first', { 'page' => 1 }], ['second', { 'tags' => %w[new local], 'by' => { 'desk' => 7.5 } }]]
  news.each { |body, headers| exchange.publish(body, headers: headers) }

  inboxes.each do |inbox|
    expect Array.new(news.size) { inbox.pop }.map { |_, properties, body| [body, properties.headers] }, news
  end
  subscribers.each { |subscriber| subscriber.connection.close }
end

def topics(channel)
  wanted = { 'kern.*' => %w[kern.info kern.error], '#.error' => %w[kern.error app.db.error error] }
  channel.confirm_select
  exchange = channel.topic(NAME, auto_delete: true)
  queues = wanted.to_h { |pattern, _| [pattern, private_queue(channel).bind(exchange, routing_key: pattern)] }
  %w[kern.info kern.error kern.disk.full app.db.error error].each { |key| exchange.publish('log', routing_key: key) }
  channel.wait_for_confirms

  expect queues.transform_values { |queue| drain(queue).map { |delivery, *| delivery.routing_key } }, wanted
end

def rpc(channel)
  server = open_channel
  requests = private_queue(server)
  requests.subscribe do |_, request, body|
    server.basic_publish((body.to_i**2).to_s, '', request.reply_to, correlation_id: request.correlation_id)
  end

  replies = private_queue(channel)
  inbox = subscribe(replies)
  [3, 12].each do |n|
    channel.basic_publish(n.to_s, '', requests.name, reply_to: replies.name, correlation_id: "call-#{n}")
  end
  answers = Array.new(2) { inbox.pop }.to_h { |_, reply, body| [reply.correlation_id, body.to_i] }
  expect answers, { 'call-3' => 9, 'call-12' => 144 }
  server.connection.close
end

def confirms(channel)
  channel.confirm_select
  queue = private_queue(channel, 'x-max-length' => 1, 'x-overflow' => 'reject-publish')
  queue.publish('fits')
  expect channel.wait_for_confirms, true
  queue.publish('overflows')
  expect channel.wait_for_confirms, false
  expect channel.nacked_set.to_a, [2]

  returns = Thread::Queue.new
  exchange = channel.direct(NAME)
  exchange.on_return { |info, _, body| returns << [info.reply_code, body] }
  exchange.publish('lost', mandatory: true)
  expect returns.pop, [312, 'lost']
  expect drain(queue).map(&:last), ['fits']
  exchange.delete
end

def dead_letter_retry(channel)
  exchange = channel.direct(NAME, auto_delete: true)
  onward = ->(key) { { 'x-dead-letter-exchange' => NAME, 'x-dead-letter-routing-key' => key } }
  work = private_queue(channel, onward['wait']).bind(exchange, routing_key: 'work')
  wait = private_queue(channel, onward['work'].merge('x-message-ttl' => 50)).bind(exchange, routing_key: 'wait')
  exchange.publish('flaky', routing_key: 'work')

  inbox = subscribe(work, manual_ack: true)
  2.times { channel.reject(inbox.pop.first.delivery_tag, false) }
  delivery, properties, body = inbox.pop
  channel.ack(delivery.delivery_tag)

  deaths = properties.headers['x-death'].map { |death| death.values_at('queue', 'reason', 'count') }
  expect [body, deaths], ['flaky', [[wait.name, 'expired', 2], [work.name, 'rejected', 2]]]
end

if SCENARIO == 'version'
  puts Bunny::VERSION
else
  channel = open_channel
  send(SCENARIO, channel)
  channel.connection.close
end
