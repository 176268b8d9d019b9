! Rank 0 takes an exclusive lock into a barrier, and rank 1 wants that lock before the barrier.
! ranks: 2
! verdict: deadlock
! says: at holds
! says: at waits
program use_mpi_lock_across_barrier
  use mpi
  implicit none
  integer :: rank, word, window, ierr
  integer(MPI_ADDRESS_KIND) :: base
  logical :: fixed
  fixed = command_argument_count() > 0
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Win_allocate(4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, window, ierr)
  if (rank == 0) then
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window, ierr)
    call MPI_Send(rank, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, ierr)
    if (fixed) call MPI_Win_unlock(0, window, ierr)
  else
    call MPI_Recv(word, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window, ierr) ! @waits
    call MPI_Put(word, 1, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, window, ierr)
    call MPI_Win_unlock(0, window, ierr)
  end if
  call MPI_Barrier(MPI_COMM_WORLD, ierr) ! @holds
  if (rank == 0 .and. .not. fixed) call MPI_Win_unlock(0, window, ierr)
  call MPI_Win_free(window, ierr)
  call MPI_Finalize(ierr)
end program
