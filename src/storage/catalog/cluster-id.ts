import { randomBytes } from 'node:crypto';

/** The kind of catalog record that holds the cluster's id, among others. */
export const GLOBAL_PARAMETER = 'global-parameter';
/** A store without this global parameter counts as new. */
export const CLUSTER_ID = 'internal_cluster_id';

export function newClusterId(): { name: string; value: string } {
  return { name: CLUSTER_ID, value: `rabbitmq-cluster-id-${randomBytes(16).toString('base64url')}` };
}
