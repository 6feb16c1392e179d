import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.GetResponse;
import com.rabbitmq.client.MessageProperties;
import com.rabbitmq.client.RpcClient;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** Everyday scenarios with RabbitMQ's Java client. */
public class WithJava {
  private final String name;
  private final Channel channel = openChannel();

  WithJava(String name) throws Exception {
    this.name = name;
  }

  void workQueue() throws Exception {
    channel.queueDeclare(name, true, false, false, null);
    for (int job = 0; job < 5; job++) {
      channel.basicPublish("", name, MessageProperties.PERSISTENT_TEXT_PLAIN, bytes(job));
    }

    var quitter = openChannel();
    quitter.basicQos(1);
    expect(text(subscribe(quitter, name, false).take().getBody()), "0");

    channel.basicQos(1);
    var jobs = subscribe(channel, name, false);
    var done = new ArrayList<String>();
    while (done.size() < 5) {
      if (done.size() == 4) quitter.getConnection().close();
      var job = jobs.take();
      channel.basicAck(job.getEnvelope().getDeliveryTag(), false);
      done.add(text(job.getBody()) + (job.getEnvelope().isRedeliver() ? " again" : ""));
    }
    expect(done, List.of("1", "2", "3", "4", "0 again"));
    expect(channel.queueDelete(name).getMessageCount(), 0);
  }

  void publishSubscribe() throws Exception {
    channel.exchangeDeclare(name, "fanout", false, true, null);
    var inboxes = new ArrayList<BlockingQueue<Delivery>>();
    for (var subscriber : List.of(openChannel(), openChannel())) {
      var queue = privateQueue(subscriber, Map.of());
      subscriber.queueBind(queue, name, "");
      inboxes.add(subscribe(subscriber, queue, true));
    }

    var news = List.of("first", "second");
    Map<String, Object> headers = Map.of("page", 1, "id", 1L << 40, "by", Map.of("desk", List.of(7.5, true)));
    for (var body : news) {
      channel.basicPublish(name, "", new BasicProperties.Builder().headers(headers).build(), bytes(body));
    }

    for (var inbox : inboxes) {
      for (var body : news) {
        var delivery = inbox.take();
        expect(text(delivery.getBody()), body);
        expect(delivery.getProperties().getHeaders(), headers);
      }
    }
  }

  void topics() throws Exception {
    var wanted = Map.of(
        "kern.*", List.of("kern.info", "kern.error"),
        "#.error", List.of("kern.error", "app.db.error", "error"));
    channel.confirmSelect();
    channel.exchangeDeclare(name, "topic", false, true, null);
    var queues = new HashMap<String, String>();
    for (var pattern : wanted.keySet()) {
      queues.put(pattern, privateQueue(channel, Map.of()));
      channel.queueBind(queues.get(pattern), name, pattern);
    }
    for (var key : List.of("kern.info", "kern.error", "kern.disk.full", "app.db.error", "error")) {
      channel.basicPublish(name, key, null, bytes(key));
    }
    channel.waitForConfirmsOrDie();

    for (var pattern : wanted.keySet()) expect(drain(queues.get(pattern)), wanted.get(pattern));
  }

  void rpc() throws Exception {
    var server = openChannel();
    var requests = privateQueue(server, Map.of());
    server.basicConsume(requests, true, (tag, request) -> {
      int n = Integer.parseInt(text(request.getBody()));
      var reply = new BasicProperties.Builder().correlationId(request.getProperties().getCorrelationId()).build();
      server.basicPublish("", request.getProperties().getReplyTo(), reply, bytes(n * n));
    }, tag -> {});

    var client = new RpcClient(channel, "", requests);
    expect(List.of(client.stringCall("3"), client.stringCall("12")), List.of("9", "144"));
    client.close();
  }

  void confirms() throws Exception {
    var returns = new LinkedBlockingQueue<String>();
    channel.addReturnListener(returned -> returns.add(returned.getReplyCode() + " " + text(returned.getBody())));
    channel.confirmSelect();
    var queue = privateQueue(channel, Map.of("x-max-length", 1, "x-overflow", "reject-publish"));

    channel.basicPublish("", queue, true, null, bytes("fits"));
    expect(channel.waitForConfirms(), true);
    channel.basicPublish("", queue, true, null, bytes("overflows"));
    expect(channel.waitForConfirms(), false);
    channel.basicPublish("", name, true, null, bytes("lost"));
    expect(channel.waitForConfirms(), true);

    expect(List.copyOf(returns), List.of("312 lost"));
    expect(drain(queue), List.of("fits"));
  }

  void deadLetterRetry() throws Exception {
    channel.exchangeDeclare(name, "direct", false, true, null);
    var work = privateQueue(channel, Map.of("x-dead-letter-exchange", name, "x-dead-letter-routing-key", "wait"));
    var wait = privateQueue(
        channel, Map.of("x-dead-letter-exchange", name, "x-dead-letter-routing-key", "work", "x-message-ttl", 50));
    channel.queueBind(work, name, "work");
    channel.queueBind(wait, name, "wait");
    channel.basicPublish(name, "work", null, bytes("flaky"));

    var inbox = subscribe(channel, work, false);
    for (int attempt = 0; attempt < 2; attempt++) {
      channel.basicReject(inbox.take().getEnvelope().getDeliveryTag(), false);
    }
    var delivery = inbox.take();
    channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);

    var deaths = ((List<?>) delivery.getProperties().getHeaders().get("x-death")).stream()
        .map(death -> (Map<?, ?>) death)
        .map(death -> List.of(death.get("queue").toString(), death.get("reason").toString(), death.get("count")))
        .toList();
    expect(text(delivery.getBody()), "flaky");
    expect(deaths, List.of(List.of(wait, "expired", 2L), List.of(work, "rejected", 2L)));
  }

  List<String> drain(String queue) throws IOException {
    var bodies = new ArrayList<String>();
    for (GetResponse got; (got = channel.basicGet(queue, true)) != null; ) bodies.add(text(got.getBody()));
    return bodies;
  }

  static Channel openChannel() throws Exception {
    var factory = new ConnectionFactory();
    // The other clients take a bare trailing slash for the default vhost, and this one for an empty name.
    factory.setUri(System.getenv("AMQP_URL").replaceFirst("/$", ""));
    factory.setRequestedHeartbeat(Integer.parseInt(System.getenv("AMQP_HEARTBEAT")));
    factory.setAutomaticRecoveryEnabled(false);
    return factory.newConnection().createChannel();
  }

  static String privateQueue(Channel channel, Map<String, Object> arguments) throws IOException {
    return channel.queueDeclare("", false, true, false, arguments).getQueue();
  }

  static BlockingQueue<Delivery> subscribe(Channel channel, String queue, boolean autoAck) throws IOException {
    var inbox = new LinkedBlockingQueue<Delivery>();
    channel.basicConsume(queue, autoAck, (tag, delivery) -> inbox.add(delivery), tag -> {});
    return inbox;
  }

  static byte[] bytes(Object value) {
    return value.toString().getBytes(UTF_8);
  }

  static String text(byte[] body) {
    return new String(body, UTF_8);
  }

  static void expect(Object actual, Object expected) {
    if (!expected.equals(actual)) throw new AssertionError("expected " + expected + ", got " + actual);
  }

  void run(String scenario) throws Exception {
    switch (scenario) {
      case "work_queue" -> workQueue();
      case "publish_subscribe" -> publishSubscribe();
      case "topics" -> topics();
      case "rpc" -> rpc();
      case "confirms" -> confirms();
      case "dead_letter_retry" -> deadLetterRetry();
      default -> throw new IllegalArgumentException(scenario);
    }
    channel.getConnection().close();
  }

  // Exits explicitly, because the threads of any open connection keep the JVM alive.
  public static void main(String[] args) {
    try {
      if (args[0].equals("version")) System.out.println(new ConnectionFactory().getClientProperties().get("version"));
      else new WithJava(args[1]).run(args[0]);
      System.exit(0);
    } catch (Throwable failure) {
      failure.printStackTrace();
      System.exit(1);
    }
  }
}
