<?php
// Everyday scenarios with php-amqplib.
declare(strict_types=1);

require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Channel\AMQPChannel;
use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Package;
use PhpAmqpLib\Wire\AMQPTable;

define('SCENARIO', $argv[1]);
define('NAME', $argv[2]);

function open_channel(): AMQPChannel
{
    $url = parse_url(getenv('AMQP_URL')) + ['port' => 5672, 'user' => 'guest', 'pass' => 'guest', 'path' => '/'];
    [$user, $password, $vhost] = array_map('rawurldecode', [$url['user'], $url['pass'], substr($url['path'], 1)]);
    $heartbeat = (int) getenv('AMQP_HEARTBEAT');
    return (new AMQPStreamConnection($url['host'], $url['port'], $user, $password, $vhost ?: '/', heartbeat: $heartbeat))
        ->channel();
}

function private_queue(AMQPChannel $channel, array $arguments = []): string
{
    return $channel->queue_declare(exclusive: true, auto_delete: false, arguments: new AMQPTable($arguments))[0];
}

/** Subscribes at once, and returns a function that waits for the next delivery. */
function subscribe(AMQPChannel $channel, string $queue, bool $no_ack = false): Closure
{
    $inbox = new SplQueue();
    $channel->basic_consume($queue, no_ack: $no_ack, callback: $inbox->enqueue(...));
    return function () use ($channel, $inbox): AMQPMessage {
        while ($inbox->isEmpty()) {
            $channel->wait();
        }
        return $inbox->dequeue();
    };
}

function drain(AMQPChannel $channel, string $queue): array
{
    $messages = [];
    while ($message = $channel->basic_get($queue, no_ack: true)) {
        $messages[] = $message;
    }
    return $messages;
}

function expect(mixed $actual, mixed $expected): void
{
    if ($actual !== $expected) {
        throw new AssertionError(sprintf('expected %s, got %s', json_encode($expected), json_encode($actual)));
    }
}

function work_queue(AMQPChannel $channel): void
{
    $channel->queue_declare(NAME, durable: true, auto_delete: false);
    foreach (range(0, 4) as $job) {
        $channel->basic_publish(new AMQPMessage("$job", ['delivery_mode' => 2]), '', NAME);
    }

    $quitter = open_channel();
    $quitter->basic_qos(0, 1, false);
    expect(subscribe($quitter, NAME)()->body, '0');

    $channel->basic_qos(0, 1, false);
    $next = subscribe($channel, NAME);
    $done = [];
    while (count($done) < 5) {
        if (count($done) === 4) {
            $quitter->getConnection()->close();
        }
        $job = $next();
        $job->ack();
        $done[] = [(int) $job->body, $job->isRedelivered()];
    }
    expect($done, [[1, false], [2, false], [3, false], [4, false], [0, true]]);
    expect($channel->queue_delete(NAME), 0);
}

function publish_subscribe(AMQPChannel $channel): void
{
    $channel->exchange_declare(NAME, 'fanout', auto_delete: true);
    $subscribers = array_map(function (AMQPChannel $subscriber) {
        $queue = private_queue($subscriber);
        $subscriber->queue_bind($queue, NAME);
        return subscribe($subscriber, $queue, no_ack: true);
    }, [open_channel(), open_channel()]);

    $news = [['first', ['page' => 1]], ['second', ['by' => ['desk' => 7], 'tags' => ['é', true]]]];
    foreach ($news as [$body, $headers]) {
        $channel->basic_publish(new AMQPMessage($body, ['application_headers' => new AMQPTable($headers)]), NAME);
    }

    foreach ($subscribers as $next) {
        foreach ($news as $sent) {
            $message = $next();
            expect([$message->body, $message->get('application_headers')->getNativeData()], $sent);
        }
    }
}

function topics(AMQPChannel $channel): void
{
    $wanted = ['kern.*' => ['kern.info', 'kern.error'], '#.error' => ['kern.error', 'app.db.error', 'error']];
    $channel->confirm_select();
    $channel->exchange_declare(NAME, 'topic', auto_delete: true);
    $queues = array_map(fn () => private_queue($channel), $wanted);
    foreach ($queues as $pattern => $queue) {
        $channel->queue_bind($queue, NAME, $pattern);
    }
    foreach (['kern.info', 'kern.error', 'kern.disk.full', 'app.db.error', 'error'] as $key) {
        $channel->batch_basic_publish(new AMQPMessage('log'), NAME, $key);
    }
    $channel->publish_batch();
    $channel->wait_for_pending_acks();

    foreach ($queues as $pattern => $queue) {
        expect(array_map(fn ($message) => $message->getRoutingKey(), drain($channel, $queue)), $wanted[$pattern]);
    }
}

function rpc(AMQPChannel $channel): void
{
    $server = open_channel();
    $requests = private_queue($server);
    $next_request = subscribe($server, $requests, no_ack: true);
    $replies = private_queue($channel);
    $next_reply = subscribe($channel, $replies, no_ack: true);

    foreach ([3 => '9', 12 => '144'] as $n => $square) {
        $call = new AMQPMessage("$n", ['reply_to' => $replies, 'correlation_id' => "call-$n"]);
        $channel->basic_publish($call, '', $requests);

        $request = $next_request();
        $answer = new AMQPMessage(strval($request->body ** 2), ['correlation_id' => $request->get('correlation_id')]);
        $server->basic_publish($answer, '', $request->get('reply_to'));

        $reply = $next_reply();
        expect([$reply->get('correlation_id'), $reply->body], ["call-$n", $square]);
    }
}

function confirms(AMQPChannel $channel): void
{
    $events = new ArrayObject();
    $channel->set_ack_handler(fn ($message) => $events->append("ack $message->body"));
    $channel->set_nack_handler(fn ($message) => $events->append("nack $message->body"));
    $channel->set_return_listener(fn ($code, $text) => $events->append("return $code $text"));
    $channel->confirm_select();

    $queue = private_queue($channel, ['x-max-length' => 1, 'x-overflow' => 'reject-publish']);
    foreach (['fits' => $queue, 'overflows' => $queue, 'lost' => NAME] as $body => $key) {
        $channel->basic_publish(new AMQPMessage($body), '', $key, mandatory: true);
        $channel->wait_for_pending_acks_returns();
    }
    expect($events->getArrayCopy(), ['ack fits', 'nack overflows', 'return 312 NO_ROUTE', 'ack lost']);
    expect(array_column(drain($channel, $queue), 'body'), ['fits']);
}

function dead_letter_retry(AMQPChannel $channel): void
{
    $channel->exchange_declare(NAME, 'direct', auto_delete: true);
    $onward = fn ($key) => ['x-dead-letter-exchange' => NAME, 'x-dead-letter-routing-key' => $key];
    $work = private_queue($channel, $onward('wait'));
    $wait = private_queue($channel, $onward('work') + ['x-message-ttl' => 50]);
    $channel->queue_bind($work, NAME, 'work');
    $channel->queue_bind($wait, NAME, 'wait');
    $channel->basic_publish(new AMQPMessage('flaky'), NAME, 'work');

    $next = subscribe($channel, $work);
    $next()->reject(requeue: false);
    $next()->reject(requeue: false);
    $message = $next();
    $message->ack();

    $deaths = array_map(
        fn ($death) => [$death['queue'], $death['reason'], $death['count']],
        $message->get('application_headers')->getNativeData()['x-death'],
    );
    expect([$message->body, $deaths], ['flaky', [[$wait, 'expired', 2], [$work, 'rejected', 2]]]);
}

if (SCENARIO === 'version') {
    echo Package::VERSION, "\n";
} else {
    $channel = open_channel();
    call_user_func(SCENARIO, $channel);
    $channel->getConnection()->close();
}
