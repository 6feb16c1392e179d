const PATHS = {
  overview: 'M2 10h3.5l2.5-6 4 12 2.5-6H18',
  topology: 'M2 8h5v4H2zM13 3h5v4h-5zM13 13h5v4h-5zM7 10c4 0 2-5 6-5M7 10c4 0 2 5 6 5',
  trace: 'M5 3v14M3 5h4M3 10h4M3 15h4M10 5h7M10 10h5M10 15h7',
  queues: 'M2 6h16v8H2zM10 6v8M14 6v8',
  exchanges: 'M10 2l8 8-8 8-8-8zM7 10h6',
  bindings: 'M8 12l4-4M9 5l1-1a4.2 4.2 0 016 6l-1 1M11 15l-1 1a4.2 4.2 0 01-6-6l1-1',
  publish: 'M18 2L2 9l6 3 3 6zM8 12l4-4',
  jobs: 'M3 7h13M13 4l3 3-3 3M17 14H4M7 11l-3 3 3 3',
  find: 'M9 3a6 6 0 100 12A6 6 0 009 3M13.5 13.5L18 18',
  links: 'M10 2a8 8 0 100 16 8 8 0 000-16M2 10h16M10 2c-4 4-4 12 0 16M10 2c4 4 4 12 0 16',
  connections: 'M7 2v4M13 2v4M5 6h10v3a5 5 0 01-10 0zM10 14v4',
  consumers: 'M10 2v9M6 8l4 4 4-4M3 13v4h14v-4',
  policies: 'M3 6h14M3 14h14M7 3v6M13 11v6',
  limits: 'M3 15a7 7 0 1114 0M10 14l4-5',
  definitions: 'M5 2h7l3 3v13H5zM8 9h4M8 13h4',
  users: 'M10 3a3 3 0 100 6 3 3 0 000-6M4 17a6 5 0 0112 0',
  vhosts: 'M10 3l8 4-8 4-8-4zM2 12l8 4 8-4',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name, x, y }: { name: IconName; x?: number; y?: number }) {
  return (
    <svg class="icon" viewBox="0 0 20 20" width="17" height="17" x={x} y={y} aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
